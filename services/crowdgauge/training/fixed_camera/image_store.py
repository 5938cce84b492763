"""The training images, decoded into one tensor from which the device samples crops."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from crowdgauge.training.fixed_camera.samples import Sample, decode_image

THREAD_COUNT = 16


class ImageStore:
    """Holds the images and backgrounds of `samples`.

    A GPU holds them all decoded. For a CPU, which has less memory and spends far longer on a step,
    each batch is decoded when it is needed.

    Attributes:
        offsets: The index at which each compressed image starts, if all are laid out in sequence.
    """

    def __init__(self, samples: Iterable[Sample], device: torch.device) -> None:
        self.offsets: dict[bytes, int] = {}
        self._pixel_count = 0
        for sample in samples:
            for image in (sample.image, *sample.backgrounds):
                if image not in self.offsets:
                    self.offsets[image] = self._pixel_count
                    self._pixel_count += sample.size[0] * sample.size[1]
        self._images = {offset: image for image, offset in self.offsets.items()}
        self._pixels = self._decode_all(device) if device.type == "cuda" else None

    def load_pixels(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """Return (n, 3) uint8 RGB that holds the images at `offsets`, and their offsets in it."""
        if self._pixels is not None:
            return self._pixels, offsets
        unique_offsets, indices = torch.unique(offsets, return_inverse=True)
        images = [_decode_pixels(self._images[offset]) for offset in unique_offsets.tolist()]
        start_offsets = torch.tensor([0, *map(len, images)]).cumsum(0)
        return torch.cat(images), start_offsets[indices]

    def _decode_all(self, device: torch.device) -> Tensor:
        pixels = torch.empty((self._pixel_count, 3), dtype=torch.uint8, device=device)

        def load_image(offset: int, image: bytes) -> None:
            rows = _decode_pixels(image)
            pixels[offset:][: len(rows)].copy_(rows)

        with ThreadPoolExecutor(THREAD_COUNT) as pool:
            list(pool.map(load_image, self._images, self._images.values()))
        # The length varies between runs, which must not invalidate the compiler's cache.
        torch._dynamo.maybe_mark_dynamic(pixels, 0)
        return pixels


def _decode_pixels(image: bytes) -> Tensor:
    return torch.from_numpy(decode_image(image)).view(-1, 3)
