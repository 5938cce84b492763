"""All operations of the API. Each module is one gRPC service and one OpenAPI tag."""

from crowdgauge.api.operation import Operation
from crowdgauge.api.operations import (
    access,
    accuracy,
    alerts,
    cameras,
    drawings,
    events,
    floors,
    heatmaps,
    history,
    onvif,
    pictures,
    receivers,
    recordings,
    reports,
    site,
    spaces,
    state,
    webhooks,
)

# Routes are matched in this order, so the most frequently called come first.
_MODULES = (
    state,
    events,
    history,
    reports,
    heatmaps,
    alerts,
    cameras,
    drawings,
    onvif,
    spaces,
    floors,
    pictures,
    site,
    webhooks,
    receivers,
    access,
    recordings,
    accuracy,
)

OPERATIONS = tuple(
    value for module in _MODULES for value in vars(module).values() if isinstance(value, Operation)
)
