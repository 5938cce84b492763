"""Pseudo-labelling of video samples by a teacher, and the file that stores the result."""

import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from crowdgauge.detection.metadata import SCORE_INDEX
from crowdgauge.detection.postprocess import LOW_CONFIDENCE_RATIO, postprocess
from crowdgauge.detection.runtimes.base import Runtime
from crowdgauge.files import write_atomic
from crowdgauge.training.device import enable_mixed_precision, select_device
from crowdgauge.training.fixed_camera.clips import get_frame_index
from crowdgauge.training.fixed_camera.label_fusion import merge_views, smooth_scores
from crowdgauge.training.fixed_camera.samples import Floats, Image, Sample, decode_image
from crowdgauge.training.networks.base import Network
from crowdgauge.vision.background import build_input

VIEWS = ((1.0, False), (1.45, True), (2.0, False))
"""The scale of each view, and whether it is mirrored."""
THRESHOLD = 0.4
BATCH_SIZE = 10
SIZE_MULTIPLE = 64
"""Batches are padded and views are stretched, since each new shape costs a kernel search."""
STORAGE_SCALES = np.array([2] * 8 + [100, 1], np.float32)
"""Detections are stored as integers: boxes in half pixels, and scores in percent."""


class ViewOutput(NamedTuple):
    """The candidates, (10, n), of one frame that was resized to `size`."""

    candidates: Floats
    size: tuple[int, int]
    is_mirrored: bool


class Teacher(NamedTuple):
    """`infer` maps (batch, 4, height, width) on `device` to candidates, (batch, 10, n)."""

    infer: Callable[[Tensor], Tensor]
    device: torch.device

    @classmethod
    def from_network(cls, network: Network) -> Self:
        device = select_device()
        network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        def infer(inputs: Tensor) -> Tensor:
            with enable_mixed_precision(device):
                outputs = network(inputs)
            candidates: Tensor = network.decode([output.float() for output in outputs])
            return candidates

        return cls(infer, device)

    @classmethod
    def from_runtime(cls, runtime: Runtime) -> Self:
        """On a CPU, an exported INT8 model is several times as fast as its network."""

        def infer(inputs: Tensor) -> Tensor:
            images = inputs.round().byte().permute(0, 2, 3, 1).numpy()
            return torch.from_numpy(runtime.infer(images))

        return cls(infer, torch.device("cpu"))


@torch.inference_mode()
def infer_views(teacher: Teacher, samples: Sequence[Sample]) -> list[list[ViewOutput]]:
    """Run `teacher` on every view of each of one clip's `samples`."""
    background = decode_image(samples[0].backgrounds[0])

    def load_input(sample: Sample) -> Image:
        return build_input(decode_image(sample.image), background)

    outputs: list[list[ViewOutput]] = []
    with ThreadPoolExecutor(4) as pool:
        loaded = pool.map(load_input, samples)
        while images := list(islice(loaded, BATCH_SIZE)):
            batch = np.stack(images + images[-1:] * (BATCH_SIZE - len(images)))
            inputs = torch.from_numpy(batch).to(teacher.device).permute(0, 3, 1, 2).float()
            views = [list(_infer_view(teacher, inputs, *view))[: len(images)] for view in VIEWS]
            outputs += map(list, zip(*views, strict=True))
    return outputs


def fuse_clip(
    frame_indices: list[int], size: tuple[int, int], outputs: list[list[ViewOutput]]
) -> list[Floats]:
    """Return the detections of each frame of a clip, in pixels of `size`."""
    frames = {
        index: merge_views([_postprocess_view(view, size) for view in views])
        for index, views in zip(frame_indices, outputs, strict=True)
    }
    return list(smooth_scores(frames).values())


def list_frame_indices(samples: Sequence[Sample]) -> list[int]:
    return [get_frame_index(sample) for sample in samples]


def write_pseudo_labels(path: Path, labels: dict[str, Floats]) -> None:
    """Atomically write the detections for each sample name."""
    rows = np.vstack(list(labels.values()))
    rows = (rows * STORAGE_SCALES).round().clip(-8000, 8000).astype(np.int16)
    # Boxes relative to the head's corner compress better.
    rows[:, 2:8] -= np.tile(rows[:, :2], 3)
    counts = np.array([len(detections) for detections in labels.values()], np.int32)
    stream = io.BytesIO()
    np.savez_compressed(
        stream, names=np.array([*labels], "S"), counts=counts, columns=rows.T.copy()
    )
    write_atomic(path, stream.getvalue())


def read_pseudo_labels(path: Path) -> dict[str, Floats]:
    with np.load(path) as stored:
        names, counts, rows = stored["names"], stored["counts"], stored["columns"].T
    rows[:, 2:8] += np.tile(rows[:, :2], 3)
    parts = np.split(rows / STORAGE_SCALES, counts.cumsum()[:-1])
    return {name.decode(): part for name, part in zip(names, parts, strict=True)}


def _infer_view(
    teacher: Teacher, inputs: Tensor, scale: float, is_mirrored: bool
) -> Iterator[ViewOutput]:
    height, width = (
        max(1, round(n * scale / SIZE_MULTIPLE)) * SIZE_MULTIPLE for n in inputs.shape[2:]
    )
    inputs = functional.interpolate(inputs, (height, width), mode="bilinear")
    candidates = teacher.infer(inputs.flip(3) if is_mirrored else inputs).transpose(1, 2)
    is_kept = candidates[..., SCORE_INDEX] >= THRESHOLD * LOW_CONFIDENCE_RATIO
    ends = is_kept.sum(1).cumsum(0).tolist()
    for rows in np.split(candidates[is_kept].cpu().numpy(), ends[:-1]):
        yield ViewOutput(rows.T, (width, height), is_mirrored)


def _postprocess_view(view: ViewOutput, size: tuple[int, int]) -> Floats:
    detections = postprocess(view.candidates, view.size, size[0] / size[1], THRESHOLD)
    boxes = np.hstack((detections.heads, detections.bodies))
    if view.is_mirrored:
        boxes[:, [0, 2, 4, 6]] = 1 - boxes[:, [2, 0, 6, 4]]
    columns = boxes * np.tile(size, 4), detections.scores, detections.is_body_detected
    return np.column_stack(columns).astype(np.float32)
