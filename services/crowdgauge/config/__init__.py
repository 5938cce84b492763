"""The site configuration's schema."""

from crowdgauge.config.alerts import AlertRule, OpeningHours
from crowdgauge.config.calibration import Calibration, FloorPoint
from crowdgauge.config.camera import Camera, Line, Zone
from crowdgauge.config.floors import Floor
from crowdgauge.config.site import Retention, Site, SiteInfo
from crowdgauge.config.site_file import dump_site, load_site, parse_site
from crowdgauge.config.source import Source
from crowdgauge.config.spaces import Door, Space, SpaceZone
from crowdgauge.config.validation import SiteError, describe_validation_error, validate_model

__all__ = [
    "AlertRule",
    "Calibration",
    "Camera",
    "Door",
    "Floor",
    "FloorPoint",
    "Line",
    "OpeningHours",
    "Retention",
    "Site",
    "SiteError",
    "SiteInfo",
    "Source",
    "Space",
    "SpaceZone",
    "Zone",
    "describe_validation_error",
    "dump_site",
    "load_site",
    "parse_site",
    "validate_model",
]
