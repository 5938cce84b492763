"""The user's labelled frames: their holdout set, their training samples, and a model's error."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from crowdgauge.detection.runtimes.base import Runtime
from crowdgauge.errors import UserError
from crowdgauge.training.adaptation.footage import (
    MAX_FRAME_SIZE,
    compute_signature,
    encode_resized,
    scale_size,
)
from crowdgauge.training.data.cache import encode_images
from crowdgauge.training.evaluation.evaluator import evaluate_model
from crowdgauge.training.fixed_camera.samples import BOX, Image, Sample, decode_image
from crowdgauge.training.labels.ground_truth import LabelledImage
from crowdgauge.training.labels.targets import build_targets
from crowdgauge.training.labels.teachers import NetworkTeacher
from crowdgauge.training.networks.base import Network
from crowdgauge.training.pseudo_labelling import predict_pseudo_labels
from crowdgauge.video.sources import images as image_files

MIN_LABELLED_FRAMES = 4
HOLDOUT_INTERVAL = 3


@dataclass(frozen=True, slots=True)
class HoldoutError:
    """A model's error on the holdout frames, in people per frame.

    Attributes:
        count_mae: The mean absolute error of the count.
        detection_errors: False negatives plus false positives, which can cancel in `count_mae`.
    """

    count_mae: float
    detection_errors: float

    @property
    def total(self) -> float:
        return self.count_mae + self.detection_errors


def hash_image(image: LabelledImage) -> str:
    return sha256(image.path.read_bytes()).hexdigest()[:16]


def read_pixels(image: LabelledImage) -> Image:
    return image_files.decode_image(image.path, str(image.path))


def split_holdout(
    images: Sequence[LabelledImage], trained_digests: set[str], model: str
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Return the holdout and training images. The holdout excludes `trained_digests`."""
    labelled_images = [image for image in images if image.labels.is_labelled]
    unseen = [image for image in labelled_images if hash_image(image) not in trained_digests]
    if len(unseen) < MIN_LABELLED_FRAMES:
        qualifier = f" that {model} was not trained on" if trained_digests else ""
        raise UserError(
            f"label at least {MIN_LABELLED_FRAMES} frames{qualifier}; ten is a good number"
        )
    holdout = unseen[1::HOLDOUT_INTERVAL]
    holdout_paths = {image.path for image in holdout}
    return holdout, [image for image in labelled_images if image.path not in holdout_paths]


def build_labelled_samples(
    labelled_images: Sequence[LabelledImage],
    footage: Sequence[Sample],
    network: Network,
    input_size: int,
    is_overhead: bool,
) -> list[Sample]:
    """Return samples whose long side is `input_size`.

    `network` supplies what the labels omit, such as bodies and the sizes of head points. An image
    takes the backgrounds of the most similar sample of `footage`, if it has the same size.
    """
    images = encode_images(labelled_images, MAX_FRAME_SIZE)
    pseudo_labels = predict_pseudo_labels(NetworkTeacher(network, input_size), images)
    signatures = np.array([compute_signature(decode_image(sample.image)) for sample in footage])
    samples = []
    for image in images:
        pixels, size = image.decode(), scale_size(image.size, input_size)
        targets = build_targets(image.labels, pseudo_labels[image.name], image.size, is_overhead)
        targets[:, BOX.start :] *= np.tile(np.divide(size, image.size), 4)
        backgrounds: tuple[bytes, ...] = ()
        if footage and footage[0].size == size:
            distances = abs(signatures - compute_signature(pixels)).mean((1, 2))
            backgrounds = footage[int(distances.argmin())].backgrounds
        samples.append(Sample(image.name, size, encode_resized(pixels, size), targets, backgrounds))
    return samples


def measure_holdout_error(runtime: Runtime, images: Sequence[LabelledImage]) -> HoldoutError:
    result = evaluate_model(runtime, images)
    metrics = result.heads or result.bodies
    assert metrics is not None
    expected, predicted = metrics.counts.expected.mean(), metrics.counts.predicted.mean()
    return HoldoutError(
        result.people.mae, float(expected + predicted - 2 * expected * (metrics.recall or 0))
    )
