"""YOLO architecture configuration."""

from dataclasses import dataclass
from typing import Literal

StageKind = Literal["csp", "ghost", "plain", "resnet"]
Anchors = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class YoloConfig:
    """The defaults are GS-YOLOv5 at the paper's size. An invalid value raises `ValueError`.

    Attributes:
        finds: `body` adds YOLOv5's anchor outputs; `head` adds a map of heads at stride 4.
        stem_width: The first convolution's channels.
        stem_kernel: The first convolution's kernel size. Its stride is 2.
        stages: The kind of block at strides 4, 8, 16 and 32.
        widths: Each stage's channels.
        depths: Each stage's blocks. For `plain`, its 3x3 convolutions after the first.
        ghost_expansion: A Ghost bottleneck's ratio of hidden to output channels.
        neck: `csp` is YOLOv5's, `gs` has GSConv and VoV-GSCSP, `plain` has 3x3 convolutions.
        neck_widths: The neck's channels at strides 8, 16 and 32.
        neck_depth: The blocks in each of the neck's four merges.
        activation: ReLU is cheaper than SiLU and loses less accuracy in INT8.
        anchors: (width, height) in pixels, an equal number for each of strides 8, 16 and 32.
        box_loss: The loss on body boxes.
        count_weight: The weight of the loss on the number of heads.
        uses_background: The input's fourth channel is the difference from the background.
    """

    finds: tuple[Literal["head", "body"], ...] = ("body",)
    stem_width: int = 48
    stem_kernel: int = 6
    stages: tuple[StageKind, StageKind, StageKind, StageKind] = ("ghost",) * 4
    widths: tuple[int, int, int, int] = (96, 192, 384, 768)
    depths: tuple[int, int, int, int] = (2, 4, 6, 2)
    ghost_expansion: float = 0.5
    neck: Literal["csp", "gs", "plain"] = "gs"
    neck_widths: tuple[int, int, int] = (192, 384, 768)
    neck_depth: int = 1
    activation: Literal["silu", "relu"] = "silu"
    anchors: tuple[Anchors, Anchors, Anchors] = (
        ((8, 18), (14, 36), (26, 44)),
        ((26, 76), (46, 110), (80, 110)),
        ((80, 220), (150, 300), (320, 400)),
    )
    box_loss: Literal["siou", "ciou"] = "siou"
    count_weight: float = 0.5
    uses_background: bool = False

    def __post_init__(self) -> None:
        widths = (self.stem_width, *self.widths, *self.neck_widths)
        anchor_counts = {len(level) for level in self.anchors}
        anchor_sizes = [size for level in self.anchors for anchor in level for size in anchor]
        rules = {
            "finds must name head, body or both": self.finds,
            "every width must be a multiple of 4, from 4 to 4096": all(
                width in range(4, 4097, 4) for width in widths
            ),
            "every depth must be from 1 to 64": all(
                1 <= depth <= 64 for depth in (*self.depths, self.neck_depth)
            ),
            "stem_kernel must be from 2 to 7": 2 <= self.stem_kernel <= 7,
            "ghost_expansion must be from 0.5 to 8": 0.5 <= self.ghost_expansion <= 8,
            "anchors must be positive, with an equal number at each stride": (
                len(anchor_counts) == 1 and min(anchor_sizes, default=0) > 0
            ),
        }
        for rule, is_valid in rules.items():
            if not is_valid:
                raise ValueError(rule)
