"""Aligns the samples of a floor's cameras in time, and fuses them into people."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdgauge.analytics.density import compute_local_densities
from crowdgauge.analytics.floors import observations as observation_fields
from crowdgauge.analytics.floors import tracks as floor_tracks
from crowdgauge.analytics.floors.clustering import Clusters, cluster_observations
from crowdgauge.analytics.floors.coverage import (
    CameraMasks,
    CoverageGrid,
    compute_coverage,
    create_camera_masks,
)
from crowdgauge.analytics.floors.observations import (
    BORDER_POSITION,
    COVARIANCE,
    IS_DETECTED,
    POSITION,
    VELOCITY,
    FloorSample,
)
from crowdgauge.config import Camera
from crowdgauge.serialization import StateStruct
from crowdgauge.tracking.track_arrays import FloatArray, IndexArray

MAX_SAMPLE_OFFSET_SECONDS = 1.5
MAX_SAMPLE_OFFSET_FRAMES = 1.5
"""A sample is too far from the fusion time if its offset exceeds both of these."""
TIMING_STD_SECONDS = 0.1
"""The uncertainty of a sample's time, after its camera's delay is subtracted."""
VELOCITY_STD_MPS = 0.5
MAX_EXTRAPOLATION_SECONDS = 1.0

MAX_DELAY_SECONDS = 1.0
"""The maximum difference between a camera's delay and the mean of its floor."""
DELAY_GAIN = 0.3
DELAY_STD_SECONDS = 0.05
"""A step that measures a delay less precisely than this changes it by less than `DELAY_GAIN`."""


@dataclass(frozen=True, slots=True)
class FusedPeople:
    """A floor at `time`.

    Attributes:
        ids: (n,). An id lasts while any camera keeps its person in view.
        positions: (n, 2), in metres.
        local_densities: (n,), the persons/m² around each person.
        camera_masks: The cameras that observe each person.
        working_cameras: The ids of the cameras that had a sample for `time`.
    """

    time: float
    ids: NDArray[np.int64]
    positions: FloatArray
    local_densities: FloatArray
    camera_masks: NDArray[np.uint64]
    working_cameras: list[str]


class FloorFuserState(StateStruct):
    """The checkpointed state of a `FloorFuser`.

    Attributes:
        delays_seconds: By camera id, in the order of the camera masks' bits. Each is how much later
            than the floor's mean the camera's frames are.
        tracks: Oldest first. See `floors.tracks`.
        people: The latest result.
    """

    delays_seconds: dict[str, float]
    tracks: FloatArray
    last_track_id: int = 0
    people: FusedPeople | None = None


class FloorFuser:
    """Fuses the `cameras` of one floor, and estimates their relative delays from people's motion.

    Args:
        state: The state to resume from. If it is of other cameras, only their delays are kept.

    Attributes:
        coverages: The floor that each camera sees, by camera id.
    """

    def __init__(self, cameras: Sequence[Camera], state: FloorFuserState | None = None) -> None:
        self.cameras = cameras
        self.coverages = {camera.id: compute_coverage(camera) for camera in cameras}
        self._grid = CoverageGrid(list(self.coverages.values()))
        self._masks = create_camera_masks(np.arange(len(cameras)), len(cameras))
        self._frame_rates = np.array([camera.fps for camera in cameras])
        self._max_offsets_seconds = [
            max(MAX_SAMPLE_OFFSET_SECONDS, MAX_SAMPLE_OFFSET_FRAMES / camera.fps)
            for camera in cameras
        ]
        if state is None or list(state.delays_seconds) != list(self.coverages):
            delays = state.delays_seconds if state else {}
            state = FloorFuserState(
                {camera.id: delays.get(camera.id, 0.0) for camera in cameras},
                np.zeros((floor_tracks.FIELD_COUNT, 0)),
            )
        self.state = state

    def get_camera_mask(self, camera_ids: Collection[str]) -> CameraMasks:
        """Return `camera_ids` as one (words, 1) set."""
        is_member = [camera_id in camera_ids for camera_id in self.coverages]
        return self._masks[:, is_member].sum(axis=1, keepdims=True, dtype=np.uint64)

    def get_sample_window(self, since: float, until: float) -> tuple[float, float]:
        """Return the range of sample times that steps from `since` to `until` may use."""
        max_offset_seconds = max(self._max_offsets_seconds)
        delays = self.state.delays_seconds.values()
        return since - (max(delays) - min(delays)) - max_offset_seconds, until + max_offset_seconds

    def fuse_samples(
        self, time: float, samples: Mapping[str, Sequence[FloorSample]]
    ) -> FusedPeople:
        """Advance to the frames that the most delayed camera has at `time`.

        Args:
            samples: By camera id. A camera without a sample near `time` is not working.
        """
        state = self.state
        working_ids, camera_indices, observations = self._align_samples(time, samples)
        step_seconds = time - state.people.time if state.people else 0.0
        predictions = floor_tracks.predict_tracks(state.tracks, step_seconds)
        # Predictions come first, so that the clusters keep the order of the tracks' ages.
        gaussians = np.hstack([rows[floor_tracks.GAUSSIAN] for rows in (predictions, observations)])
        camera_masks = np.pad(
            self._masks.take(camera_indices, 1), ((0, 0), (predictions.shape[1], 0))
        )
        clusters = cluster_observations(
            gaussians, camera_masks, self._grid.get_camera_masks(gaussians[POSITION])
        )
        prediction_labels, labels = np.split(clusters.labels, [predictions.shape[1]])
        frame_counts = np.maximum(self._frame_rates[camera_indices] * step_seconds, 1)
        votes = self._count_votes(clusters, labels, observations, frame_counts, working_ids)
        state.tracks = tracks = floor_tracks.update_tracks(
            predictions, prediction_labels, clusters.gaussians, votes, step_seconds
        )
        new_indices = (tracks[floor_tracks.ID] == 0).nonzero()[0]
        tracks[floor_tracks.ID, new_indices] = state.last_track_id + 1 + np.arange(len(new_indices))
        state.last_track_id += len(new_indices)
        self._update_delays(camera_indices, observations, labels, votes.track_counts)

        is_person = floor_tracks.select_people(tracks, votes)
        positions = _get_positions(tracks, observations, labels).compress(is_person, 1).T
        state.people = FusedPeople(
            time,
            tracks[floor_tracks.ID, is_person].astype(np.int64),
            positions,
            compute_local_densities(positions),
            clusters.camera_masks.compress(is_person, 1),
            working_ids,
        )
        return state.people

    def _align_samples(
        self, time: float, samples: Mapping[str, Sequence[FloorSample]]
    ) -> tuple[list[str], IndexArray, FloatArray]:
        """Return the working cameras' ids, and their observations with each one's camera index."""
        delays = self.state.delays_seconds
        base_time = time - max(delays.values())
        indices, arrays, offsets_seconds = [], [], []
        for index, (camera_id, delay_seconds) in enumerate(delays.items()):
            candidates = samples.get(camera_id, ())
            offsets = [base_time + delay_seconds - sample.time for sample in candidates]
            offset_seconds = min(offsets, key=abs, default=np.inf)
            if abs(offset_seconds) <= self._max_offsets_seconds[index]:
                indices.append(index)
                arrays.append(candidates[offsets.index(offset_seconds)].observations)
                offsets_seconds.append(offset_seconds)
        lengths = [array.shape[1] for array in arrays]
        observations = np.hstack([np.zeros((observation_fields.FIELD_COUNT, 0)), *arrays])
        _extrapolate_observations(observations, np.repeat(offsets_seconds, lengths))
        working_ids = [self.cameras[index].id for index in indices]
        return working_ids, np.array(indices, np.intp).repeat(lengths), observations

    def _count_votes(
        self,
        clusters: Clusters,
        labels: IndexArray,
        observations: FloatArray,
        frame_counts: FloatArray,
        working_ids: Collection[str],
    ) -> floor_tracks.Votes:
        view_masks = self._grid.get_camera_masks(clusters.gaussians[POSITION])
        view_masks = (view_masks & self.get_camera_mask(set(working_ids))) | clusters.camera_masks
        cluster_count, is_detected = view_masks.shape[1], observations[IS_DETECTED]
        return floor_tracks.Votes(
            np.bitwise_count(view_masks).sum(axis=0, dtype=np.intp),
            np.bincount(labels, minlength=cluster_count),
            np.bincount(labels, is_detected, cluster_count),
            np.bincount(labels, frame_counts - 1 + is_detected, cluster_count),
        )

    def _update_delays(
        self,
        camera_indices: IndexArray,
        observations: FloatArray,
        labels: IndexArray,
        observation_counts: IndexArray,
    ) -> None:
        """A delayed camera sees each walker behind the fused position: weighted least squares."""
        tracks, camera_count = self.state.tracks, len(self.cameras)
        vx, vy = (tracks[floor_tracks.VELOCITY] * (observation_counts > 1)).take(labels, 1)
        dx, dy = tracks[POSITION].take(labels, 1) - observations[POSITION]
        xx, xy, yy = observations[COVARIANCE]
        determinants = xx * yy - xy * xy
        weight_x, weight_y = (yy * vx - xy * vy) / determinants, (xx * vy - xy * vx) / determinants
        lags = np.bincount(camera_indices, weight_x * dx + weight_y * dy, camera_count)
        precisions = np.bincount(camera_indices, weight_x * vx + weight_y * vy, camera_count)
        delays = np.fromiter(self.state.delays_seconds.values(), float)
        delays += DELAY_GAIN * lags / (precisions + DELAY_STD_SECONDS**-2)
        delays = (delays - delays.mean()).clip(-MAX_DELAY_SECONDS, MAX_DELAY_SECONDS)
        self.state.delays_seconds = dict(zip(self.coverages, delays.tolist(), strict=True))


def group_cameras_by_floor(cameras: Iterable[Camera]) -> dict[str, list[Camera]]:
    cameras_by_floor: dict[str, list[Camera]] = {}
    for camera in cameras:
        if camera.floor:
            cameras_by_floor.setdefault(camera.floor, []).append(camera)
    return cameras_by_floor


def _extrapolate_observations(observations: FloatArray, offsets_seconds: FloatArray) -> None:
    """Move `observations` to `offsets_seconds` later, in place, and add the uncertainty of that."""
    vx, vy = velocities = observations[VELOCITY]
    seconds = offsets_seconds.clip(-MAX_EXTRAPOLATION_SECONDS, MAX_EXTRAPOLATION_SECONDS)
    observations[POSITION] += seconds * velocities
    observations[COVARIANCE] += TIMING_STD_SECONDS**2 * np.stack((vx * vx, vx * vy, vy * vy))
    observations[COVARIANCE][::2] += (VELOCITY_STD_MPS * offsets_seconds) ** 2


def _get_positions(tracks: FloatArray, observations: FloatArray, labels: IndexArray) -> FloatArray:
    """Return (2, m) positions. Someone on the border of every frame stays inside its zones."""
    track_count = tracks.shape[1]
    sums = [np.bincount(labels, row, track_count) for row in observations[BORDER_POSITION]]
    border_positions = sums / np.bincount(labels, minlength=track_count).clip(1)
    return np.where(np.isnan(border_positions), tracks[POSITION], border_positions)
