"""Fine-tunes a model for one camera, from its footage and, optionally, a few labelled frames.

With labelled frames, round one trains on them, the result pseudo-labels the footage, and round two
trains on both, which covers more people and times of day. Without, the initial model pseudo-labels
the footage, and one round trains on that and on composites of its people.

The checkpoint is saved next to the ONNX file, so that a later adaptation can continue from it. Its
`learnt` metadata lists the digests of the labelled training frames, which are excluded from later
holdout sets.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory

import numpy as np

from crowdgauge.analytics.accuracy import CrossingScore
from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.detection.runtimes.base import Runtime
from crowdgauge.errors import UserError
from crowdgauge.files import require_writable, write_atomic
from crowdgauge.pipeline.input_size import InputSizeController
from crowdgauge.training.adaptation import labelled_frames
from crowdgauge.training.adaptation.footage import Clip, resize_clip, sample_footage
from crowdgauge.training.adaptation.labelled_frames import HoldoutError
from crowdgauge.training.adaptation.self_training import create_composites, pseudo_label_clip
from crowdgauge.training.evaluation.evaluator import open_runtime
from crowdgauge.training.fixed_camera.export import draw_calibration_images, export_int8
from crowdgauge.training.fixed_camera.network import Checkpoint, load_checkpoint
from crowdgauge.training.fixed_camera.pseudo_labels import Teacher
from crowdgauge.training.fixed_camera.recipe import Sampling, Stage
from crowdgauge.training.fixed_camera.samples import HEAD, KIND, Sample, decode_image
from crowdgauge.training.fixed_camera.train import train_stage
from crowdgauge.training.labels.ground_truth import LabelledImage
from crowdgauge.training.loop import ProgressReport
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.checkpoint import (
    CHECKPOINT_SUFFIX,
    find_checkpoint,
    save_checkpoint,
)
from crowdgauge.training.networks.tensor_files import read_tensors
from crowdgauge.training.recipe import Schedule

STEP_COUNT = 800
FOOTAGE_FRAME_COUNT = 400
"""It is halved if there are labelled frames."""
CALIBRATION_IMAGE_COUNT = 24
MIN_PSEUDO_LABELLED_HEADS = 50
SIZE_PROBE_COUNT = 5
CAMERA_ANCESTRY = Ancestry(cleared=frozenset({"camera"}))
SAMPLING = Sampling(
    id="camera", weight=1, scales=(0.75, 1.25), background_dropout=0.2, is_rotated=False
)


@dataclass(frozen=True, slots=True)
class AdaptationResult:
    """Each pair is (before, after), or None without the data to measure it."""

    holdout_count: int
    holdout_errors: tuple[HoldoutError, HoldoutError] | None
    audit_scores: tuple[CrossingScore, CrossingScore] | None

    @property
    def is_worse(self) -> bool:
        errors, scores = self.holdout_errors, self.audit_scores
        return bool(
            (errors and errors[1].total > errors[0].total)
            or (scores and scores[1].error_count > scores[0].error_count)
        )


@dataclass(frozen=True, slots=True)
class _Workspace:
    """Trains and exports in a temporary `directory`."""

    directory: Path
    minutes: float
    on_progress: Callable[[ProgressReport], None]

    def train_round(
        self, initial: Checkpoint, datasets: Sequence[list[Sample]], seed: int, round_count: int
    ) -> Checkpoint:
        schedule = Schedule(
            steps=max(1, STEP_COUNT // round_count),
            minutes=self.minutes / round_count,
            batch=8,
            rate=0.0002,
            warmup_share=0.1,
            weight_decay=0,
            freeze_statistics=True,
            seed=seed,
        )
        train_stage(
            Stage(name=initial.spec.name, crop_size=256, schedule=schedule),
            initial,
            [(SAMPLING, samples) for samples in datasets if samples],
            path := self.directory / f"{seed}{CHECKPOINT_SUFFIX}",
            dataset_ancestry=CAMERA_ANCESTRY,
            on_progress=self.on_progress,
        )
        return load_checkpoint(path)

    def export_model(self, name: str, checkpoint: Checkpoint, samples: Sequence[Sample]) -> str:
        """Return the path of an INT8 export that is calibrated on `samples`."""
        images = list(draw_calibration_images([(SAMPLING, samples)], CALIBRATION_IMAGE_COUNT))
        export_int8(checkpoint, images, path := self.directory / f"{name}.onnx")
        return str(path)


def adapt_model(
    model: str,
    camera: Camera,
    footage_path: Path,
    labelled_images: Sequence[LabelledImage] | None,
    output_path: Path,
    *,
    minutes: float,
    commercial: bool = False,
    audit_model: Callable[[str], CrossingScore] | None = None,
    on_message: Callable[[str], None] = lambda message: None,
    on_progress: Callable[[ProgressReport], None] = lambda report: None,
) -> AdaptationResult:
    """Fine-tune `model` for at most `minutes`, and write `output_path` unless it got worse.

    Args:
        camera: Its `rotate`, `max_side` and `view` apply.
        audit_model: Scores a bundled model or an ONNX file against a tally.
    """
    if camera.view == "fisheye":  # The model sees a dewarped mosaic, not the footage's frames.
        raise UserError("adapt does not support a camera with view: fisheye")
    _check_output_paths(output_path)
    runtime, checkpoint_path = open_runtime(model), _find_model_checkpoint(model)
    checkpoint = _load_initial_checkpoint(checkpoint_path, model, commercial)
    digests = set(read_tensors(checkpoint_path)[1].get("learnt", ()))
    holdout, training_images = (
        ([], [])
        if labelled_images is None
        else labelled_frames.split_holdout(labelled_images, digests, model)
    )
    digests |= set(map(labelled_frames.hash_image, training_images))

    on_message(f"Sampling {footage_path}")
    clips, input_size = _prepare_footage(footage_path, camera, runtime, holdout, training_images)
    footage = [sample for clip in clips for sample in clip]
    labelled = labelled_frames.build_labelled_samples(
        training_images, footage, checkpoint.network, input_size, camera.view == "overhead"
    )
    calibration = [*labelled, *footage]
    with TemporaryDirectory() as directory:
        workspace = _Workspace(Path(directory), minutes, on_progress)
        # Only a four-channel ONNX model can label, and only an ONNX model can be audited.
        teacher_model = baseline_model = model
        if model.lower().endswith(CHECKPOINT_SUFFIX) and audit_model:
            baseline_model = workspace.export_model("initial", checkpoint, calibration)
        score_before = audit_model and audit_model(baseline_model)
        if labelled:
            checkpoint = workspace.train_round(checkpoint, [labelled], seed=0, round_count=2)
        if labelled or not runtime.metadata.uses_background:
            teacher_model = workspace.export_model("teacher", checkpoint, calibration)
        on_message(f"Pseudo-labelling {len(footage)} frames")
        datasets = _build_datasets(
            Teacher.from_runtime(open_runtime(teacher_model)), clips, labelled
        )
        checkpoint = workspace.train_round(checkpoint, datasets, 1, 2 if labelled else 1)
        adapted_model = workspace.export_model("adapted", checkpoint, calibration)

        errors = scores = None
        if holdout:
            errors = (
                labelled_frames.measure_holdout_error(runtime, holdout),
                labelled_frames.measure_holdout_error(open_runtime(adapted_model), holdout),
            )
        if audit_model and score_before:
            scores = score_before, audit_model(adapted_model)
        result = AdaptationResult(len(holdout), errors, scores)
        if not result.is_worse:
            spec, network, ancestry, history = checkpoint
            path = output_path.with_suffix(CHECKPOINT_SUFFIX)
            save_checkpoint(path, spec, network, ancestry, history=history, learnt=sorted(digests))
            write_atomic(output_path, Path(adapted_model).read_bytes())
    return result


def _check_output_paths(output_path: Path) -> None:
    require_writable(output_path, is_atomic=True)
    require_writable(checkpoint := output_path.with_suffix(CHECKPOINT_SUFFIX), is_atomic=True)
    if checkpoint.exists() and "learnt" not in read_tensors(checkpoint)[1]:
        raise UserError(
            f"this would overwrite {checkpoint}, which adapt did not write: change --out"
        )


def _find_model_checkpoint(model: str) -> Path:
    if not model.lower().endswith(".onnx"):
        return find_checkpoint(model)
    if not (checkpoint := Path(model).with_suffix(CHECKPOINT_SUFFIX)).is_file():
        raise UserError(
            f"{model} can be adapted only with {checkpoint.name}, which is not next to it"
        )
    return checkpoint


def _load_initial_checkpoint(path: Path, model: str, commercial: bool) -> Checkpoint:
    checkpoint = load_checkpoint(path)
    if commercial:
        remedy = "give a checkpoint that was trained with --commercial"
        checkpoint.ancestry.require_cleared(f"--model {model}", remedy)
    if len(checkpoint.network.detected_kinds) < 2:
        raise UserError(f"adapt needs a YOLO that detects both heads and bodies, not {model}")
    return checkpoint


def _prepare_footage(
    path: Path,
    camera: Camera,
    runtime: Runtime,
    holdout: Sequence[LabelledImage],
    training_images: Sequence[LabelledImage],
) -> tuple[list[Clip], int]:
    """Return clips at the input size that the pipeline would choose, and that size."""
    excluded_images = [labelled_frames.read_pixels(image) for image in holdout]
    frame_count = FOOTAGE_FRAME_COUNT // 2 if training_images else FOOTAGE_FRAME_COUNT
    clips = sample_footage(path, camera.rotate, frame_count, excluded_images)
    if training_images:
        probes = [
            labelled_frames.read_pixels(image) for image in training_images[:SIZE_PROBE_COUNT]
        ]
    else:
        samples = [sample for clip in clips for sample in clip]
        stride = -(-len(samples) // SIZE_PROBE_COUNT)
        probes = [decode_image(sample.image) for sample in samples[::stride]]
    detector = Detector(runtime)
    controller = InputSizeController(detector, camera.max_side)
    input_size = median_high(
        controller.compute_required_size(detector.detect(pixels), max(pixels.shape[:2]))
        for pixels in probes
    )
    return [resize_clip(clip, input_size) for clip in clips], input_size


def _build_datasets(
    teacher: Teacher, clips: Sequence[Clip], labelled: list[Sample]
) -> list[list[Sample]]:
    """Return the pseudo-labelled footage, after `labelled` or else after composites."""
    rng = np.random.default_rng(0)
    labelled_clips = [pseudo_label_clip(teacher, clip, rng) for clip in clips]
    footage = [sample for clip in labelled_clips for sample in clip.samples]
    if labelled:
        return [labelled, footage]
    head_count = sum(int((sample.targets[:, KIND] == HEAD).sum()) for sample in footage)
    if head_count < MIN_PSEUDO_LABELLED_HEADS:
        raise UserError(
            f"the model has {head_count} detections of moving people in {len(footage)} sampled "
            f"frames, and needs {MIN_PSEUDO_LABELLED_HEADS}: record a busier time, "
            "or give --labelled"
        )
    composites = [sample for clip in labelled_clips for sample in create_composites(clip, rng)]
    return [composites, footage]
