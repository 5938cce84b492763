"""The interface of an exported model: its tensors, and the metadata stored in its file.

The input is uint8 of shape (batch, height, width, `ModelMetadata.channel_count`), RGB first. The
output is float32 of shape (batch, 10, candidates), before NMS. The constants below index its second
axis. Boxes are (x1, y1, x2, y2) in input pixels.

This file is copied into Triton repositories, so it imports nothing from the package.
"""

from dataclasses import dataclass

INPUT_NAME = "images"
OUTPUT_NAME = "candidates"
METADATA_KEY = "crowdgauge"

SCORE_INDEX = 0
IS_BODY_INDEX = 1
"""The value is 1 for a body and 0 for a head."""
BOX_SLICE = slice(2, 6)
PARTNER_SLICE = slice(6, 10)
"""A body's head box, or a head's whole-body box. All zero if the model does not predict it."""
CANDIDATE_FIELD_COUNT = 10

THIRD_PARTY_VERSION_PREFIX = "yolo-"
"""The prefix of `ModelMetadata.version` for a model that `export` did not write."""


@dataclass(frozen=True, slots=True)
class ModelMetadata:
    """Stored as a JSON object in the ONNX file's `metadata_props`, under `METADATA_KEY`.

    Attributes:
        name: The model's name.
        version: A short digest of the weights.
        precision: `fp32`, `fp16` or `int8`.
        finds: The detected classes: `head`, `body` or both.
        threshold: The minimum score of a counted detection.
        side: The default input size: the long side, in pixels.
        fixed_size: If true, the image is stretched to `side` by `side`. Otherwise it keeps its
            aspect ratio and is padded, as in `vision.resize.letterbox`.
        uses_background: The input has a fourth channel, as in `vision.background`.
    """

    name: str
    version: str
    precision: str
    finds: list[str]
    threshold: float
    side: int
    fixed_size: bool
    uses_background: bool = False

    @property
    def channel_count(self) -> int:
        return 4 if self.uses_background else 3
