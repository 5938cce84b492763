"""INT8 export of a checkpoint, calibrated on the training data."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from crowdgauge.files import write_atomic
from crowdgauge.training.export.onnx_export import export_onnx
from crowdgauge.training.fixed_camera.network import Checkpoint
from crowdgauge.training.fixed_camera.recipe import Sampling
from crowdgauge.training.fixed_camera.samples import Image, Sample, decode_image
from crowdgauge.vision.background import build_input

CALIBRATION_IMAGE_COUNT = 48


def draw_calibration_images(
    datasets: Sequence[tuple[Sampling, Sequence[Sample]]], image_count: int
) -> Iterator[Image]:
    """Yield four-channel inputs, drawn from `datasets` by their training weights."""
    random = Random(0)
    weights = [sampling.weight for sampling, _ in datasets]
    for _, samples in random.choices(datasets, weights, k=image_count):
        sample = random.choice(samples)
        background = decode_image(sample.backgrounds[-1]) if sample.backgrounds else None
        yield build_input(decode_image(sample.image), background)


def export_int8(checkpoint: Checkpoint, calibration_images: Sequence[Image], path: Path) -> None:
    write_atomic(path, export_onnx(checkpoint.spec, checkpoint.network, "int8", calibration_images))
