"""Plots an evaluation: precision against recall, and predicted against expected counts."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crowdgauge.files import convert_write_errors
from crowdgauge.training.evaluation.evaluator import EvaluationResult
from crowdgauge.training.evaluation.metrics import Counts


def save_plot(evaluation: EvaluationResult, path: Path) -> None:
    """Write the plot in the format that the path's suffix names."""
    figure = Figure(figsize=(10, 4.8), dpi=120, layout="constrained")
    title = f"{evaluation.model} on {len(evaluation.people.expected)} images"
    figure.suptitle(title, parse_math=False)
    _draw_curves(figure.add_subplot(1, 2, 1), evaluation)
    _draw_counts(figure.add_subplot(1, 2, 2), evaluation.people)
    with convert_write_errors(path):
        figure.savefig(path)


def _draw_curves(axes: Axes, evaluation: EvaluationResult) -> None:
    for name, metrics in (("heads", evaluation.heads), ("bodies", evaluation.bodies)):
        if metrics is None or metrics.recall is None:
            continue
        label = f"{name}, by points" if metrics.ap50 is None else f"{name}, AP50 {metrics.ap50:.3f}"
        (line,) = axes.plot(metrics.curve[:, 2], metrics.curve[:, 1], label=label)
        if metrics.precision is not None:
            axes.plot(metrics.recall, metrics.precision, "o", color=line.get_color())
    if axes.lines:
        axes.legend(loc="lower left")
    else:
        axes.text(0.5, 0.5, "no labels of a kind that this model detects", ha="center")
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="Recall", ylabel="Precision")
    axes.set_title(f"The dots are at the threshold, {evaluation.threshold:.2f}")
    axes.grid(alpha=0.3)


def _draw_counts(axes: Axes, counts: Counts) -> None:
    limits = (-0.5, max(float(counts.expected.max()), float(counts.predicted.max()), 1) * 1.05)
    axes.plot(limits, limits, color="grey", linewidth=1)
    axes.scatter(counts.expected, counts.predicted, s=14, alpha=0.6)
    axes.set(xlim=limits, ylim=limits, xlabel="People labelled", ylabel="People counted")
    axes.set_title(f"Mean absolute error {counts.mae:.2f}")
    axes.grid(alpha=0.3)
