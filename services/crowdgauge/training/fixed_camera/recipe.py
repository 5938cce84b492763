"""The schema of `recipe.yaml`: data sources, sampling weights and training schedules."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from crowdgauge.config.fields import ConfigModel
from crowdgauge.config.validation import validate_model
from crowdgauge.training.data.formats.parsing import read_yaml
from crowdgauge.training.recipe import Schedule

PACKAGE_DIRECTORY = Path(__file__).parent
DEFAULT_RECIPE_PATH = PACKAGE_DIRECTORY / "recipe.yaml"
VIDEO_SOURCES_PATH = PACKAGE_DIRECTORY / "video_sources.jsonl"

VIDEO_ID, COMPOSITES_ID = "video", "composites"


class Source(ConfigModel):
    """A public repository's directory, extracted to the data directory under the source's id."""

    repository: str
    commit: str
    path: str = ""
    terms: str


class Sampling(ConfigModel):
    """How crops are drawn from one dataset.

    Attributes:
        weight: The dataset's sampling weight, relative to the other datasets.
        scales: The range of the factor by which a stored image is resized.
        overhead: The camera looks steeply down, so most crops are rotated.
        background_dropout: The probability that a sample is used without its backgrounds.
        is_rotated: If false, crops are only mirrored.
    """

    id: str
    weight: float = Field(ge=0)
    scales: tuple[float, float] = (0.5, 1.4)
    overhead: bool = False
    background_dropout: float = Field(default=0.3, ge=0, le=1)
    is_rotated: bool = True


class ImageDataset(Sampling):
    """A dataset of single images. Only images that have pseudo-labels are used.

    Attributes:
        directory: Relative to the data directory. Its first component is a source's id.
        pseudo_labels: Ids of files in `training/recipes/labels`. The default is `id`.
        key_pattern: Its groups identify an image, in file names and in pseudo-label names.
        max_size: Larger images are stored with this long side.
        quality: WebP quality.
        fixed_camera: Images repeat viewpoints, so backgrounds can be estimated from them.
        composite_scenes: People are composited onto its images that show nobody.
        cutouts: The mask format, if the dataset supplies cut-out people and no crops.
    """

    directory: str
    format: str
    split: str | None = None
    classes: dict[str, Literal["head", "body", "ignore"]] | None = None
    pseudo_labels: tuple[str, ...] = ()
    key_pattern: str = r"^([^.]+)"
    max_images: int | None = Field(default=None, ge=1)
    max_size: int = 512
    quality: int = Field(default=60, ge=1, le=100)
    fixed_camera: bool = False
    composite_scenes: bool = False
    cutouts: Literal["polygons", "penn-fudan", "clothing-co-parsing"] | None = None


class Stage(ConfigModel):
    """One training run. `scale_factor` multiplies every dataset's `scales`."""

    name: str
    crop_size: int = Field(default=384, ge=64, multiple_of=32)
    scale_factor: float = 1
    schedule: Schedule


class Recipe(ConfigModel):
    sources: dict[str, Source]
    image_datasets: tuple[ImageDataset, ...]
    generated_datasets: tuple[Sampling, ...]
    stages: dict[str, Stage]

    @property
    def datasets(self) -> list[Sampling]:
        """Every dataset from which crops are drawn."""
        datasets = (*self.image_datasets, *self.generated_datasets)
        return [dataset for dataset in datasets if dataset.weight]


def load_recipe(path: Path = DEFAULT_RECIPE_PATH) -> Recipe:
    return validate_model(Recipe, read_yaml(path))
