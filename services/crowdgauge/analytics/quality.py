"""Estimates, without ground truth, whether a camera's counts can be trusted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

QualityCode = Literal[
    "unexplained_motion", "small_people", "broken_tracks", "low_frame_rate", "sideways"
]

MIN_PERSON_PIXELS = 16
MIN_FPS = 2.5
MEMORY_SECONDS = 900.0
"""The time constant with which observations are forgotten when no new ones replace them."""
CLEAR_RATIO = 0.7
"""A reason clears at this ratio of each limit that raised it, so that it does not oscillate."""


class Check(NamedTuple):
    """A reason holds while too many of the last `window_count` observations are bad.

    Attributes:
        min_bad_count: Fewer bad observations than this are not evidence.
        detail: What is wrong, and what to change.
    """

    window_count: int
    max_bad_ratio: float
    min_bad_count: int
    detail: str


CHECKS: dict[QualityCode, Check] = {
    "unexplained_motion": Check(
        window_count=150,
        max_bad_ratio=0.35,
        min_bad_count=20,
        detail="things that move like people are not detected: add light, zoom in or tilt the "
        "camera, or run `crowdgauge adapt`; if they are not people, draw an ignored region",
    ),
    "small_people": Check(
        window_count=300,
        max_bad_ratio=0.5,
        min_bad_count=40,
        detail=f"most people are under {MIN_PERSON_PIXELS} pixels long at the analysed size: zoom "
        "in, use a stream with a higher resolution, or raise `max_side`",
    ),
    "broken_tracks": Check(
        window_count=60,
        max_bad_ratio=0.25,
        min_bad_count=8,
        detail="people are often lost just before they reach a line: move the line to where they "
        "are lit and unobstructed, with two steps in view on each side",
    ),
    "low_frame_rate": Check(
        window_count=40,
        max_bad_ratio=0.5,
        min_bad_count=10,
        detail=f"under {MIN_FPS} frames a second are counted while people move, too few for lines: "
        "raise the camera's frame rate and its `fps` to 5 or more, or reduce the server's load",
    ),
    "sideways": Check(
        window_count=100,
        max_bad_ratio=0.7,
        min_bad_count=20,
        detail="people are not upright: if the camera is on its side or upside down, set `rotate` "
        "to 90, 180 or 270; if it looks straight down, set `view` to overhead or fisheye",
    ),
}


@dataclass(slots=True)
class Evidence:
    """The exponentially weighted observations of one check, as of `time`."""

    time: float
    total_count: float = 0.0
    bad_count: float = 0.0
    is_failing: bool = False


class QualityMonitor:
    """Turns observations into the reasons for which one camera's quality is degraded.

    Attributes:
        evidence: The checkpointed state.
    """

    def __init__(self, evidence: dict[QualityCode, Evidence] | None = None) -> None:
        self.evidence = evidence or {}

    def record_observations(
        self, code: QualityCode, time: float, bad_count: int, total_count: int
    ) -> None:
        if total_count:
            _update_evidence(
                self.evidence.setdefault(code, Evidence(time)),
                CHECKS[code],
                time,
                bad_count,
                total_count,
            )

    def get_reasons(self, time: float) -> dict[str, str]:
        """Return the detail of each check that fails at `time`, by code."""
        return {
            code: CHECKS[code].detail
            for code, evidence in self.evidence.items()
            if evidence.is_failing
            and evidence.bad_count * _compute_decay(evidence, time)
            >= CLEAR_RATIO * CHECKS[code].min_bad_count
        }


def describe_quality(reasons: Mapping[str, str]) -> dict[str, Any]:
    """Return the public `quality` object for the result of `get_reasons`."""
    return {
        "status": "degraded" if reasons else "ok",
        "reasons": [{"code": code, "detail": detail} for code, detail in reasons.items()],
    }


def _update_evidence(
    evidence: Evidence, check: Check, time: float, bad_count: int, total_count: int
) -> None:
    decay = _compute_decay(evidence, time) * math.exp(-total_count / check.window_count)
    evidence.time = time
    evidence.total_count = evidence.total_count * decay + total_count
    evidence.bad_count = evidence.bad_count * decay + bad_count
    limit = max(check.min_bad_count, check.max_bad_ratio * evidence.total_count)
    evidence.is_failing = evidence.bad_count >= limit * (CLEAR_RATIO if evidence.is_failing else 1)


def _compute_decay(evidence: Evidence, time: float) -> float:
    return math.exp(-abs(time - evidence.time) / MEMORY_SECONDS)
