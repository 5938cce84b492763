"""The lifecycle fields of all tracks, as named rows of one array."""

from crowdgauge.tracking.track_arrays import FloatArray

FIELD_COUNT = 11


class TrackTable:
    """Writable views of an (11, n) array, so that tracks are added and removed in one operation.

    Checkpoints store `array`, so the order of the rows is part of their format. Flags are 0 or 1.

    Attributes:
        ids: 0 until the track is first counted.
        existence_probability: From 0 to 1.
        scores: Of the latest detection.
        hit_counts: The number of matched detections, excluding propagated ones.
        lost_seconds: The time since the latest detection.
        low_confidence_seconds: The time since the latest high-confidence detection.
        is_body_detected: In the latest detection.
        has_moved: The track has moved far enough from its initial position to be a person.
        is_counted: The track is part of the latest count.
        initial_positions: (2, n), the first head center, in frame heights.
    """

    def __init__(self, array: FloatArray) -> None:
        self.array = array
        self.ids: FloatArray = array[0]
        self.existence_probability: FloatArray = array[1]
        self.scores: FloatArray = array[2]
        self.hit_counts: FloatArray = array[3]
        self.lost_seconds: FloatArray = array[4]
        self.low_confidence_seconds: FloatArray = array[5]
        self.is_body_detected: FloatArray = array[6]
        self.has_moved: FloatArray = array[7]
        self.is_counted: FloatArray = array[8]
        self.initial_positions: FloatArray = array[9:FIELD_COUNT]
