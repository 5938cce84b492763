import numpy as np
import pytest

from crowdgauge.training.fixed_camera.samples import (
    BODY,
    HEAD,
    Sample,
    create_targets,
    encode_image,
)


def create_person_targets(head, body):
    head, body = np.float32([head]), np.float32([body])
    return np.vstack((create_targets(HEAD, head, body), create_targets(BODY, body, head)))


@pytest.fixture
def empty_sample():
    image = encode_image(np.full((96, 128, 3), 60, np.uint8))
    return Sample("empty", (128, 96), image, np.zeros((0, 10), np.float32))


@pytest.fixture
def person_sample(empty_sample):
    """A white head on a gray scene, with that scene as its background."""
    image = np.full((96, 128, 3), 60, np.uint8)
    image[24:40, 40:56] = 255
    targets = create_person_targets((40, 24, 56, 40), (36, 24, 60, 80))
    return Sample("person", (128, 96), encode_image(image), targets, (empty_sample.image,))


@pytest.fixture
def cutout():
    """An opaque red person."""
    image = np.full((100, 30, 4), (255, 0, 0, 255), np.uint8)
    targets = create_person_targets((8, 0, 22, 14), (0, 0, 30, 100))
    return Sample("cutout", (30, 100), encode_image(image, ".webp"), targets)
