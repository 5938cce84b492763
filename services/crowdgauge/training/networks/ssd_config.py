"""GhostNet-SSD configuration, and fitting its anchors to a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

STRIDES = (8, 16, 32, 64, 128, 256)
_MIN_ASPECT_RATIO = 0.2


@dataclass(frozen=True, slots=True)
class SsdConfig:
    """The defaults are the paper's model. An invalid value raises `ValueError`.

    Attributes:
        width: Multiplies every layer's channels.
        side: The side of the square input, in pixels.
        attention: `ecoa`, or GhostNet's own `se`.
        auxiliary: The layers after the backbone: `separable` (depthwise and pointwise), or
            SSD's `plain` ones.
        anchors: `fitted` takes `aspect_ratios` and `sigma`; `ssd` takes the original shapes.
        aspect_ratios: Width / height. `fit_anchors` estimates them from labels.
        sigma: The spread of the anchors' sizes on one map. Beside an anchor of each ratio, a
            cell has one of the middle ratio that is 2 ** sigma times as large.
        anchor_sizes: The anchors' side on each of the six maps, in pixels.
        staged_loss: Weight the confidence and position losses 100:1, 1:500 and 50:1 by stage.
        stage_ends: The training progress, 0 to 1, at which the first two stages end.
    """

    width: float = 1.0
    side: int = 300
    attention: str = "ecoa"
    auxiliary: str = "separable"
    anchors: str = "fitted"
    aspect_ratios: Sequence[float] = (0.6, 0.8, 1.0, 1.2, 1.4)
    sigma: float = 0.5
    anchor_sizes: Sequence[float] = (8, 16, 32, 64, 128, 200)
    staged_loss: bool = True
    stage_ends: Sequence[float] = (0.4, 0.6)

    def __post_init__(self) -> None:
        # JSON yields lists, and a configuration must equal itself after a round trip.
        for name in ("aspect_ratios", "anchor_sizes", "stage_ends"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        sizes, ends = self.anchor_sizes, self.stage_ends
        rules = {
            "width": (0.1 <= self.width <= 4, "from 0.1 to 4"),
            "side": (64 <= self.side <= 2048 and self.side % 4 == 0, "64, 68, ... or 2048"),
            "attention": (self.attention in ("ecoa", "se"), "ecoa or se"),
            "auxiliary": (self.auxiliary in ("separable", "plain"), "separable or plain"),
            "anchors": (self.anchors in ("fitted", "ssd"), "fitted or ssd"),
            "aspect_ratios": (min(self.aspect_ratios, default=0) > 0, "positive numbers"),
            "sigma": (0 < self.sigma <= 3, "above 0 and at most 3"),
            "anchor_sizes": (len(sizes) == len(STRIDES) and min(sizes) > 0, "six positive numbers"),
            "stage_ends": (len(ends) == 2 and 0 <= ends[0] <= ends[1] <= 1, "two ascending ratios"),
        }
        for name, (is_valid, expected) in rules.items():
            if not is_valid:
                raise ValueError(f"{name} must be {expected}, not {getattr(self, name)!r}")


def fit_anchors(config: SsdConfig, heads: NDArray[np.float32]) -> SsdConfig:
    """Set `aspect_ratios` to the labels' mean ratio, plus and minus 1 and 2 standard deviations.

    Args:
        heads: (n, 4) as (x1, y1, x2, y2), scaled as the network input is. Head points are skipped.
            If no box remains, `config` is returned unchanged.
    """
    sizes = heads[:, 2:4] - heads[:, :2]
    sizes = sizes[(sizes > 0).all(axis=1)]
    if config.anchors != "fitted" or not len(sizes):
        return config
    # Heads truncated by the image border have extreme ratios that would dominate the deviation.
    ratios = (sizes[:, 0] / sizes[:, 1]).clip(_MIN_ASPECT_RATIO, 1 / _MIN_ASPECT_RATIO)
    fitted = (ratios.mean() + ratios.std() * np.arange(-2, 3)).clip(min=_MIN_ASPECT_RATIO)
    return replace(config, aspect_ratios=[round(float(ratio), 2) for ratio in fitted])
