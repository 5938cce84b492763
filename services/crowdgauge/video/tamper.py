"""Tamper detection: a camera that is covered, frozen or moved to a new view."""

import math
import zlib
from collections import deque
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdgauge.video.decoding.decoded_frame import DecodedFrame
from crowdgauge.video.motion import MotionDetector
from crowdgauge.video.no_signal import is_no_signal_card
from crowdgauge.vision.frame import Frame, Pixels, TamperKind

EdgeMagnitudes = NDArray[np.float32]

FROZEN_SECONDS = 20.0
MOVED_SECONDS = 10.0

_EDGE_MAP_SIZE = (160, 90)
_STORED_SIZE = (80, 45)
_STORED_LEVEL_SCALE = 4

# In 8-bit intensity levels.
_EDGE_LEVELS = 6
_COLOR_EDGE_LEVELS = 12  # A single channel is noisier than the luminance.
_MOTION_LEVELS = 32  # Above the quantization change at a keyframe.
_NOISE_LEVELS = 1.5  # A mean difference that only sensor noise produces.

_TILE_GRID_SHAPE = (3, 5)  # Rows, columns.


class TamperDetector:
    """Converts one live camera's decoded frames to `Frame`s with motion and tamper state.

    Attributes:
        view_monitor: Another thread may replace it. A new monitor accepts the current view.
    """

    def __init__(self, view_monitor: ViewMonitor | None = None) -> None:
        self._motion_detector = MotionDetector()
        self._freeze_detector = _FreezeDetector()
        self.view_monitor = view_monitor or ViewMonitor()
        self._edge_map: _EdgeMap | None = None

    def inspect_frame(
        self, decoded_frame: DecodedFrame, max_frame_size: int, force: bool = False
    ) -> Frame:
        """Return the frame, scaled to `max_frame_size`. With `force`, it is never unchanged."""
        frame = self._motion_detector.create_frame(decoded_frame, max_frame_size, force)
        if self._edge_map is None or not frame.is_unchanged:
            self._edge_map = _EdgeMap(decoded_frame.undo_rotation(frame.pixels))
        is_frozen = self._freeze_detector.is_frozen(
            decoded_frame, self._motion_detector.thumbnail, max_frame_size
        )
        tamper_kind: TamperKind | None = None
        if self._edge_map.is_blank:
            tamper_kind = "covered"
        elif is_frozen:
            tamper_kind = "frozen"
        elif self.view_monitor.has_moved(self._edge_map.edges, frame.time):
            tamper_kind = "moved"
        return replace(frame, tamper_kind=tamper_kind) if tamper_kind else frame


def is_blank(pixels: Pixels) -> bool:
    """Whether the image shows no scene: it has no edges, or it is a no-signal card."""
    return _EdgeMap(pixels).is_blank


class _EdgeMap:
    """A frame's edge magnitudes, (90, 160): a size at which sensor noise averages out."""

    def __init__(self, pixels: Pixels) -> None:
        gray = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        self.edges = _compute_edges(gray)
        self.is_blank = is_no_signal_card(gray) or not (
            _has_edges(self.edges, _EDGE_LEVELS)
            or _has_edges(_compute_edges(pixels).max(axis=2), _COLOR_EDGE_LEVELS)
        )


def _compute_edges(image: Pixels) -> EdgeMagnitudes:
    while image.shape[1] >= 2 * _EDGE_MAP_SIZE[0]:
        image = cast(Pixels, cv2.pyrDown(image))
    return cast(
        EdgeMagnitudes, np.abs(cv2.Laplacian(cv2.resize(image, _EDGE_MAP_SIZE), cv2.CV_32F))
    )


def _has_edges(edges: EdgeMagnitudes, threshold: int) -> bool:
    # Ignore the top and bottom margins, where cameras overlay their name and time even on black.
    margin = len(edges) // 7
    return bool(np.count_nonzero(edges[margin:-margin] > threshold) >= 0.001 * edges.size)


class _FreezeDetector:
    """Detects a stream that repeats one image.

    An encoder repeats a static scene exactly between keyframes, so the absence of motion is no
    evidence. Sensor noise makes every keyframe of a working camera different.
    """

    def __init__(self) -> None:
        self._static_reference: tuple[float, Pixels] | None = None
        self._keyframe_rows: Pixels | None = None
        # Rate control varies, so a keyframe's duplicate may be several keyframes earlier.
        self._digests: deque[int] = deque(maxlen=64)
        self._duplicate_flags: deque[bool] = deque(maxlen=10)

    def is_frozen(
        self, decoded_frame: DecodedFrame, thumbnail: Pixels, max_frame_size: int
    ) -> bool:
        reference = self._static_reference
        if (
            reference is None
            or thumbnail.shape != reference[1].shape
            or cv2.norm(thumbnail, reference[1], cv2.NORM_INF) > _MOTION_LEVELS
        ):
            self._static_reference = decoded_frame.time, thumbnail
            self._duplicate_flags.clear()
            return False
        if decoded_frame.follows_keyframe:
            self._compare_keyframe(
                np.ascontiguousarray(decoded_frame.to_frame(max_frame_size).pixels[::8])
            )
        return any(self._duplicate_flags) and decoded_frame.time - reference[0] >= FROZEN_SECONDS

    def _compare_keyframe(self, rows: Pixels) -> None:
        previous_rows, self._keyframe_rows = self._keyframe_rows, rows
        digest = zlib.crc32(rows.data)
        is_noise_free = (
            previous_rows is not None
            and previous_rows.shape == rows.shape
            and cv2.norm(rows, previous_rows, cv2.NORM_L1) < _NOISE_LEVELS * rows.size
        )
        self._duplicate_flags.append(is_noise_free and digest in self._digests)
        self._digests.append(digest)


class ViewMonitor:
    """Compares a frame's edges with their moving average, once per second.

    A crowd also occludes the reference view, but unlike a new view it keeps changing.

    Args:
        reference: The result of `encode_reference`. With None, the first frame is the reference.

    Attributes:
        is_moved: The latest result of `has_moved`.
    """

    def __init__(self, reference: bytes | None = None, is_moved: bool = False) -> None:
        self._reference_edges: EdgeMagnitudes | None = None
        if reference:
            stored_edges = np.frombuffer(reference, np.uint8).reshape(_STORED_SIZE[::-1])
            edges = stored_edges.astype(np.float32) / _STORED_LEVEL_SCALE
            self._reference_edges = cast(
                EdgeMagnitudes, cv2.resize(edges, _EDGE_MAP_SIZE, interpolation=cv2.INTER_CUBIC)
            )
        self._candidate_view: tuple[float, EdgeMagnitudes] | None = None
        self._sample_count = 0
        self._last_check_time = -math.inf
        self.is_moved = is_moved

    def encode_reference(self) -> bytes | None:
        """Return the reference's edge strengths at 80x45, or None before the first frame."""
        if self._reference_edges is None:
            return None
        edges = cv2.resize(self._reference_edges, _STORED_SIZE, interpolation=cv2.INTER_AREA)
        return cv2.convertScaleAbs(edges, alpha=_STORED_LEVEL_SCALE).tobytes()

    def has_moved(self, edges: EdgeMagnitudes, time: float) -> bool:
        if abs(time - self._last_check_time) < 1:
            return self.is_moved
        self._last_check_time = time
        edges = cast(EdgeMagnitudes, cv2.blur(edges, (3, 3)))
        if self._reference_edges is None:
            self._reference_edges = edges.copy()
        if _compute_similarity(edges, self._reference_edges) >= 0.2:
            self._sample_count += 1
            self._reference_edges += (edges - self._reference_edges) / min(
                self._sample_count + 1, 120
            )
            self._candidate_view, self.is_moved = None, False
        elif (
            self._candidate_view is None
            or _compute_similarity(edges, self._candidate_view[1]) < 0.4
        ):
            self._candidate_view = time, edges
        elif time - self._candidate_view[0] >= MOVED_SECONDS:
            self.is_moved = True
        return self.is_moved


def _compute_similarity(edges: EdgeMagnitudes, reference: EdgeMagnitudes) -> float:
    """Return the ratio of the reference's tiles with edges that correlate with `edges`.

    Correlation is invariant to edge magnitude, and therefore to lighting.
    """
    tiles, reference_tiles = _split_into_tiles(edges), _split_into_tiles(reference)
    reference_std = reference_tiles.std(axis=1)
    has_edges = reference_std > 1
    is_correlated = (tiles * reference_tiles).mean(axis=1) > 0.6 * tiles.std(axis=1) * reference_std
    return float(is_correlated[has_edges].mean()) if has_edges.any() else 1.0


def _split_into_tiles(edges: EdgeMagnitudes) -> EdgeMagnitudes:
    row_count, column_count = _TILE_GRID_SHAPE
    grid = edges.reshape(row_count, len(edges) // row_count, column_count, -1).swapaxes(1, 2)
    tiles = grid.reshape(row_count * column_count, -1)
    return cast(EdgeMagnitudes, tiles - tiles.mean(axis=1, keepdims=True))
