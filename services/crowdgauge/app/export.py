"""Wires `export`: checkpoints to ONNX files, and models to a Triton repository."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from crowdgauge.app.extras import require_train_extra
from crowdgauge.detection.export.triton_repository import Backend, write_repository
from crowdgauge.detection.models import list_bundled_models, load_model
from crowdgauge.files import write_atomic

if TYPE_CHECKING:
    from crowdgauge.training.export.onnx_export import Precision


def export_models(
    models: Sequence[str],
    *,
    output_directory: Path | None,
    precision: Precision | None,
    calibration_directory: Path | None,
    triton_directory: Path | None,
    backend: Backend,
    on_message: Callable[[str], None],
) -> None:
    """Export `models`, or every bundled model if it is empty.

    Args:
        precision: None selects int8 with `calibration_directory`, and fp32 without it.
        on_message: Receives one line for each file or repository written.
    """
    convert_all = bool(output_directory or precision or calibration_directory)
    precision = precision or ("int8" if calibration_directory else "fp32")
    with TemporaryDirectory() as temporary_directory:
        directory = output_directory or Path(temporary_directory)
        onnx_models: list[str | Path] = []
        for model in models or list_bundled_models():
            if convert_all or model.lower().endswith(".safetensors"):
                path = _convert_checkpoint(model, directory, precision, calibration_directory)
                onnx_models.append(path)
                if output_directory:
                    on_message(f"Wrote {path} in {precision}")
            else:
                onnx_models.append(model)
        if triton_directory:
            loaded_models = [load_model(model) for model in onnx_models]
            write_repository(triton_directory, loaded_models, backend)
            names = ", ".join(model.metadata.name for model in loaded_models)
            on_message(f"Wrote {names} to {triton_directory}")


@require_train_extra()
def _convert_checkpoint(
    model: str, directory: Path, precision: Precision, calibration_directory: Path | None
) -> Path:
    from crowdgauge.training.export.onnx_export import export_onnx, load_calibration_images
    from crowdgauge.training.networks.checkpoint import find_checkpoint, load_checkpoint

    checkpoint_path = find_checkpoint(model)
    spec, network = load_checkpoint(checkpoint_path)
    images = load_calibration_images(calibration_directory) if calibration_directory else ()
    path = directory / f"{checkpoint_path.stem}.onnx"
    write_atomic(path, export_onnx(spec, network, precision, images))
    return path
