"""Loads batches from worker processes onto the training device without stalling either."""

from collections.abc import Iterator
from itertools import count

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from crowdgauge.training.data.batches import BatchGenerator
from crowdgauge.training.networks.base import Targets

PREFETCH_FACTOR = 2


class _RingBufferDataset(Dataset[Targets]):
    """Renders each step's pixels into a ring buffer in shared memory.

    Allocating shared memory for every batch takes longer than a GPU training step.
    """

    def __init__(self, generator: BatchGenerator, worker_count: int) -> None:
        self._generator = generator
        self.slots = torch.empty(
            (worker_count * PREFETCH_FACTOR + 1, *generator.shape), dtype=torch.uint8
        )
        if worker_count:
            self.slots.share_memory_()  # type: ignore[no-untyped-call]

    def get_slot(self, step: int) -> Tensor:
        return self.slots[step % len(self.slots)]

    def __getitem__(self, step: int) -> Targets:
        return self._generator.fill_batch(step, self.get_slot(step).numpy())


def load_batches(
    generator: BatchGenerator, first_step: int, worker_count: int, device: torch.device
) -> Iterator[tuple[Tensor, Targets]]:
    """Yield uint8 pixels and targets on `device`. Each batch is valid until the next one."""
    ring_buffer = _RingBufferDataset(generator, worker_count)
    loader = DataLoader(
        ring_buffer,
        batch_size=None,
        sampler=count(first_step),
        num_workers=worker_count,
        prefetch_factor=PREFETCH_FACTOR if worker_count else None,
        worker_init_fn=_disable_opencv_threads,
    )
    steps = enumerate(loader, first_step)
    if device.type != "cuda":
        yield from ((ring_buffer.get_slot(step), targets) for step, targets in steps)
        return
    cuda_runtime, copy_stream = torch.cuda.cudart(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    cuda_runtime.cudaHostRegister(ring_buffer.slots.data_ptr(), ring_buffer.slots.nbytes, 0)
    try:
        for step, targets in steps:
            # On a separate stream, the copies overlap with the previous training step.
            with torch.cuda.stream(copy_stream):
                tensors = [tensor.to(device) for tensor in (ring_buffer.get_slot(step), *targets)]
            for tensor in tensors:
                tensor.record_stream(torch.cuda.current_stream())
            yield tensors[0], Targets(*tensors[1:])
    finally:
        cuda_runtime.cudaHostUnregister(ring_buffer.slots.data_ptr())


def _disable_opencv_threads(worker_id: int) -> None:
    cv2.setNumThreads(0)
