"""`crowdgauge export`: checkpoints to ONNX files, and models to a Triton repository."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from crowdgauge.errors import UserError


class Precision(StrEnum):
    fp32 = "fp32"
    fp16 = "fp16"
    int8 = "int8"


class Backend(StrEnum):
    openvino = "openvino"
    onnxruntime = "onnxruntime"
    tensorrt = "tensorrt"


def export(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            help="Bundled models, .safetensors checkpoints or .onnx files.",
            show_default="every bundled model",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write each checkpoint as NAME.onnx in this directory.")
    ] = None,
    precision: Annotated[
        Precision | None,
        typer.Option(help="Convert to this precision.", show_default="int8 if calibrated, or fp32"),
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="For INT8: a directory of representative images.")
    ] = None,
    triton: Annotated[Path | None, typer.Option(help="Write a Triton repository here.")] = None,
    backend: Annotated[Backend, typer.Option(help="Triton's backend.")] = Backend.openvino,
) -> None:
    """Write ONNX files from checkpoints, and Triton's model repository."""
    from crowdgauge.app.export import export_models

    if not (out or triton):
        raise UserError("no output is set: give --out DIRECTORY, --triton DIRECTORY or both")
    if out and out.suffix.lower() == ".onnx":
        raise UserError("--out takes a directory, in which each model is written as NAME.onnx")
    if calibration and precision not in (None, Precision.int8):
        raise UserError("--calibration is only for --precision int8")
    if precision is Precision.int8 and not calibration:
        raise UserError("INT8 needs --calibration, a directory of representative images")
    stems = [Path(model).stem for model in models or ()]
    if duplicate_stems := [stem for stem in stems if stems.count(stem) > 1]:
        raise UserError(f"two models would both be written as {duplicate_stems[0]}: rename one")
    export_models(
        models or (),
        output_directory=out,
        precision=precision.value if precision else None,
        calibration_directory=calibration,
        triton_directory=triton,
        backend=backend.value,
        on_message=print,
    )
