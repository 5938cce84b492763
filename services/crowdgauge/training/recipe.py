"""The recipe schema: the network, datasets, augmentation and schedule of a training run."""

import os
from pathlib import Path
from string import punctuation
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from crowdgauge.config.fields import ConfigModel, Id, create_field_error, require_unique_ids
from crowdgauge.config.validation import validate_model
from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.parsing import read_yaml
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.checkpoint import ModelSpec
from crowdgauge.training.networks.ssd_config import SsdConfig
from crowdgauge.training.networks.yolo_config import YoloConfig

BUNDLED_RECIPES_DIRECTORY = Path(__file__).parent / "recipes"
MAX_EXTENDS_DEPTH = 8

Probability = Annotated[float, Field(ge=0, le=1)]
PixelSize = Annotated[int, Field(ge=64, le=4096)]


class DatasetConfig(ConfigModel):
    """One entry of a recipe's `sets`."""

    id: Id
    folder: str | None = None
    """Relative to the data directory. The default is `id`."""
    format: str
    split: str | None = None
    classes: dict[str, Literal["head", "body", "ignore"]] | None = None
    only: str | None = None
    """Keep only the files whose names match this regular expression."""
    most: int | None = Field(default=None, ge=1)
    """The maximum number of images, sampled evenly."""
    side: PixelSize = 1024
    """Larger images are downscaled to this long side, in pixels."""
    weight: float | None = Field(default=None, gt=0)
    """The sampling weight relative to the other datasets. The default is the image count."""
    zoom: float = Field(default=1, gt=0, le=8)
    """Multiplies `augmentation.sides`, for a dataset whose people are unusually small."""
    overhead: bool = False
    """Top-down view: most crops are rotated, and a head may be anywhere in its body box."""
    own: bool = False
    """From your own cameras: see `schedule.own_share`."""
    lookalikes_up_to: Probability = 0
    """Above 0, mine the empty images for `schedule.lookalike_share`. An image with a detection that
    scores above this value may show a real person, and is excluded.
    """
    research_only: bool = False
    """The licence does not clearly allow commercial use, so `--commercial` excludes it."""

    @property
    def ancestry(self) -> Ancestry:
        ids = frozenset({self.id})
        return Ancestry(research_only=ids) if self.research_only else Ancestry(cleared=ids)


class Augmentation(ConfigModel):
    """Augmentation settings. Most values are the probability of applying that transform."""

    crop: PixelSize = Field(default=384, multiple_of=4)
    sides: tuple[PixelSize, PixelSize] = (320, 960)
    """The range of the long side, in pixels, to which an image is scaled before cropping."""
    mosaic: Probability = 0.5
    mixup: Probability = 0
    tilt: Probability = 0.25
    turn: Probability = 0.04
    """Rotation by any angle, as under a fisheye lens."""
    occlude: Probability = 0.2
    degrade: Probability = 0.4
    """Gaussian blur or strong JPEG compression."""
    grey: Probability = 0.12
    colour: float = Field(default=1, ge=0, le=2)
    """The strength of brightness, color and noise jitter."""


class Schedule(ConfigModel):
    """Optimization settings. Training ends at the first of `steps`, `epochs` and `minutes`."""

    steps: int | None = Field(default=None, ge=1)
    epochs: float | None = Field(default=None, gt=0)
    minutes: float | None = Field(default=None, gt=0)
    batch: int = Field(default=32, ge=2, le=4096)
    own_share: Probability = 0
    """The minimum ratio of each batch that comes from the datasets marked `own`."""
    lookalike_share: float = Field(default=0, ge=0, le=0.9)
    """The ratio of crops taken from the initial network's hard negatives."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    rate: float = Field(default=0.002, gt=0)
    final_rate_share: Probability = 0.01
    """Cosine decay ends at this ratio of `rate`."""
    backbone_rate_share: Probability = 1
    warmup_share: Probability = 0.02
    weight_decay: float = Field(default=0.05, ge=0)
    freeze_statistics: bool = False
    """Freeze the batch normalization statistics, for fine-tuning on few images."""
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _check_stop_condition(self) -> Self:
        if not (self.steps or self.epochs or self.minutes):
            raise create_field_error("no stop condition: set steps, epochs or minutes")
        return self


class Recipe(ConfigModel):
    """A training recipe. A file may name a base under `extends` and override only some keys."""

    name: Id
    yolo: YoloConfig | None = None
    ssd: SsdConfig | None = None
    threshold: float = Field(default=0.4, gt=0, lt=1)
    side: PixelSize = 640
    pretrained_backbone: bool = False
    """Initialize a ResNet-50 backbone with DETR's weights."""
    sets: tuple[DatasetConfig, ...] = Field(min_length=1)
    augmentation: Augmentation = Augmentation()
    schedule: Schedule

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        require_unique_ids("sets", (dataset_config.id for dataset_config in self.sets))
        if (self.yolo is None) == (self.ssd is None):
            raise create_field_error("describe the network under either yolo or ssd")
        if self.yolo and self.augmentation.crop % 32:
            raise create_field_error("must be a multiple of 32 for a YOLO", "augmentation", "crop")
        if self.ssd and self.augmentation.crop != self.ssd.side:
            raise create_field_error(
                f"must equal ssd.side, {self.ssd.side}", "augmentation", "crop"
            )
        return self

    @property
    def model_spec(self) -> ModelSpec:
        side = self.ssd.side if self.ssd else self.side
        return ModelSpec(self.name, self.yolo, self.ssd, self.threshold, side)


def load_recipe(recipe: str | Path) -> Recipe:
    """Load `recipe`: a file path, or the name of a bundled recipe."""
    path = _find_recipe(str(recipe), Path())
    content = _read_recipe(path, MAX_EXTENDS_DEPTH)
    name = "".join(char for char in path.stem if char in "-_." or char not in punctuation)
    try:
        return validate_model(Recipe, {"name": name} | content)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _find_recipe(recipe: str, directory: Path) -> Path:
    for path in (directory / recipe, BUNDLED_RECIPES_DIRECTORY / f"{recipe}.yaml"):
        if path.is_file():
            return path
    bundled_names = ", ".join(
        sorted(path.stem for path in BUNDLED_RECIPES_DIRECTORY.glob("*.yaml"))
    )
    raise UserError(f"there is no recipe {recipe}: give a file, or one of {bundled_names}")


def _read_recipe(path: Path, remaining_depth: int) -> dict[str, Any]:
    content = read_yaml(path, os.environ)
    if not isinstance(content, dict):
        raise UserError(f"{path}: a recipe must be a mapping, with keys such as sets and schedule")
    if not (base := content.pop("extends", None)):
        return content
    if not remaining_depth:
        raise UserError(f"{path}: recipes extend each other more than {MAX_EXTENDS_DEPTH} deep")
    inherited = _read_recipe(_find_recipe(str(base), path.parent), remaining_depth - 1)
    inherited.pop("name", None)
    for key, value in content.items():
        should_merge = isinstance(value, dict) and isinstance(inherited.get(key), dict)
        inherited[key] = inherited[key] | value if should_merge else value
    return inherited
