"""A floor: the coordinate system that the calibrations of several cameras share."""

from pydantic import Field

from crowdgauge.config.fields import ConfigModel, Id, Labels, Text


class Floor(ConfigModel):
    """Cameras on one floor share its coordinates, so that each person is counted once."""

    id: Id
    name: Text = ""
    labels: Labels = Field(default_factory=dict)
