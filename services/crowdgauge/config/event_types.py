"""The types of the event log. Each has a payload field in `schemas/events.py`."""

from typing import Literal

EventType = Literal[
    "line.crossed",
    "zone.entered",
    "zone.exited",
    "camera.status",
    "alert.fired",
    "alert.cleared",
    "alert.acknowledged",
    "space.correction_requested",
    "space.corrected",
    "space.reset",
    "site.resumed",
]
