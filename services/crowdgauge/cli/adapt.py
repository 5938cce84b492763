"""`crowdgauge adapt`: fine-tunes a model for one camera."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdgauge.app.extras import require_train_extra
from crowdgauge.cli.evaluate import FORMAT_HELP, ClassOptions, parse_classes
from crowdgauge.cli.train import print_progress
from crowdgauge.errors import UserError

if TYPE_CHECKING:
    from crowdgauge.training.adaptation.adapt import AdaptationResult


@require_train_extra()
def adapt(
    footage: Annotated[str, typer.Argument(help="A recording from the camera, or its images.")],
    out: Annotated[
        Path, typer.Option(help="The .onnx file to write. Its checkpoint is written beside it.")
    ],
    labelled: Annotated[
        Path | None, typer.Option(help="A directory of about ten labelled frames. Optional.")
    ] = None,
    format: Annotated[str | None, typer.Option(help=f"Of --labelled: {FORMAT_HELP}")] = None,
    classes: ClassOptions = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A site file with the camera's settings.")
    ] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="ID", help="The site file's camera that recorded it.")
    ] = None,
    tally: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="The footage's crossings, to reject a worse model."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Start from this bundled model, checkpoint or adapted model.")
    ] = None,
    overhead: Annotated[
        bool, typer.Option("--overhead", help="The camera points straight down.")
    ] = False,
    minutes: Annotated[float, typer.Option(min=0.01, help="Train for at most this long.")] = 10,
    commercial: Annotated[
        bool, typer.Option("--commercial", help="Reject a model not cleared for commercial use.")
    ] = False,
) -> None:
    """Fine-tune a model to one camera, with or without labels, and reject a worse one."""
    from crowdgauge.app.analyze.arguments import select_camera
    from crowdgauge.app.analyze.options import AnalyzeOptions
    from crowdgauge.app.audit.model_auditor import create_model_auditor
    from crowdgauge.app.site_arguments import parse_recording_path
    from crowdgauge.cli.analyze_output import open_progress_sinks
    from crowdgauge.config import Site, load_site
    from crowdgauge.detection.models import DEFAULT_MODEL
    from crowdgauge.training.adaptation.adapt import adapt_model
    from crowdgauge.training.data.formats.reader import read_labelled_images

    if out.suffix.lower() != ".onnx":
        raise UserError(f"--out must end in .onnx, and {out} does not")
    if (labelled is None) != (format is None) or (classes and labelled is None):
        raise UserError("--labelled and --format go together, and --class needs both")
    footage_path = parse_recording_path(
        footage, "adapt reads files; record a few minutes of the camera first"
    )
    options = AnalyzeOptions(footage_path, config, camera, {"view": "overhead"} if overhead else {})
    site = load_site(config, unused_keys={"source"}) if config else Site()
    selected_camera, labelled_images = select_camera(site, options), None
    if labelled and format is not None:
        labelled_images = read_labelled_images(format, labelled, classes=parse_classes(classes))
    result = adapt_model(
        model or selected_camera.model or DEFAULT_MODEL,
        selected_camera,
        footage_path,
        labelled_images,
        out,
        minutes=minutes,
        commercial=commercial,
        audit_model=create_model_auditor(options, tally, open_progress_sinks) if tally else None,
        on_message=partial(print, flush=True),
        on_progress=print_progress,
    )
    _print_result(result)
    if result.is_worse:
        remedy = "check the labels, or add more" if labelled else "label ten frames for --labelled"
        raise UserError(f"the adapted model is worse, so it was not kept: {remedy}")
    print(f"Wrote {out}. Give it as --model, or as the camera's model in the site file.")
    if not (labelled or tally):
        print("Its accuracy was not measured: compare both models with `crowdgauge audit --model`.")


def _print_result(result: AdaptationResult) -> None:
    if result.holdout_errors:
        print(
            f"People per frame, on the {result.holdout_count} labelled frames held out of training:"
        )
        for stage, error in zip(("before", "after"), result.holdout_errors, strict=True):
            print(
                f"  {stage:7} count error {error.count_mae:.2f}, "
                f"false negatives and positives {error.detection_errors:.2f}"
            )
    if result.audit_scores:
        print(f"Against the {result.audit_scores[0].expected} crossings of the tally:")
        for stage, score in zip(("before", "after"), result.audit_scores, strict=True):
            print(f"  {stage:7} {score.missed} missed, {score.extra} extra")
