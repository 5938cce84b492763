"""A chart of counts over time, with one bar row below it for each alert rule that fired."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

MAX_POINTS = 2000
MAX_ZONES = 9
CJK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS")
SEVERITY_COLORS = {"info": "#56b4e9", "warning": "#e69f00", "critical": "#d55e00"}


@dataclass(frozen=True, slots=True)
class AlertInterval:
    """One firing of a rule. `end_seconds` is None if the alert never cleared."""

    rule_id: str
    severity: str
    start_seconds: float
    end_seconds: float | None

    @property
    def label(self) -> str:
        return f"{self.rule_id} ({self.severity})"


class CountSeries:
    """Rows of (time, total count, *zone counts), with NaN for an unknown count.

    At `MAX_POINTS` rows it downsamples by 2, keeping each pair's maximum so that peaks survive.
    """

    def __init__(self) -> None:
        self.rows: list[Sequence[float]] = []
        self.frames_per_row = 1
        self._frame_count = 0

    def add_row(self, row: Sequence[float]) -> None:
        if self._frame_count % self.frames_per_row:
            self.rows[-1] = np.fmax(self.rows[-1], row).tolist()
        else:
            if len(self.rows) == MAX_POINTS:
                self.rows = np.fmax(self.rows[::2], self.rows[1::2]).tolist()
                self.frames_per_row *= 2
            self.rows.append(row)
        self._frame_count += 1


def save_chart(
    path: Path,
    series: CountSeries,
    zone_ids: list[str],
    alerts: list[AlertInterval],
    *,
    is_image_sequence: bool,
) -> None:
    """Write the chart in the format of `path`'s suffix. `zone_ids` names the zone columns."""
    installed_fonts = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in CJK_FONTS if name in installed_fonts)]
    # An SVG stores text, not outlines, so its viewer can render glyphs that have no font here.
    with rc_context({"font.family": fonts, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _build_figure(series, zone_ids, alerts, is_image_sequence).savefig(path, dpi=120)


def _build_figure(
    series: CountSeries, zone_ids: list[str], alerts: list[AlertInterval], is_image_sequence: bool
) -> Figure:
    alert_labels = list(dict.fromkeys(alert.label for alert in alerts))
    heights_inches = [4.5, 0.3 * len(alert_labels)] if alerts else [4.5]
    figure = Figure(figsize=(11, sum(heights_inches)), layout="constrained")
    subplots = figure.subplots(
        len(heights_inches), sharex=True, squeeze=False, height_ratios=heights_inches
    )[:, 0]
    _plot_counts(subplots[0], series, zone_ids, is_image_sequence)
    if alerts:
        _plot_alerts(subplots[1], alert_labels, alerts, series.rows[-1][0])
    subplots[-1].set_xlabel("Image" if is_image_sequence else "Time into the recording")
    x_axis = subplots[-1].xaxis
    x_axis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 3, 6, 10]))
    if not is_image_sequence:
        x_axis.set_major_formatter(lambda seconds, _: str(timedelta(seconds=round(seconds))))
    for axes in subplots:
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    figure.legend(loc="outside upper left", ncols=5, frameon=False)
    return figure


def _plot_counts(
    axes: Axes, series: CountSeries, zone_ids: list[str], is_image_sequence: bool
) -> None:
    times, *count_columns = np.array(series.rows).T
    labels = ["in view", *(f"zone {zone_id}" for zone_id in zone_ids)]
    for label, counts in zip(labels, count_columns, strict=True):
        axes.step(times, counts, where="post", label=label, marker="." if is_image_sequence else "")
    y_label = "People"
    if series.frames_per_row > 1:
        y_label += f" (peak of every {series.frames_per_row} frames)"
    axes.set(ylabel=y_label, ylim=(0, max(1, axes.get_ylim()[1])))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _plot_alerts(
    axes: Axes, labels: list[str], alerts: list[AlertInterval], end_seconds: float
) -> None:
    colors = [SEVERITY_COLORS[alert.severity] for alert in alerts]
    durations_seconds = [
        (end_seconds if alert.end_seconds is None else alert.end_seconds) - alert.start_seconds
        for alert in alerts
    ]
    axes.barh(
        [labels.index(alert.label) for alert in alerts],
        durations_seconds,
        left=[alert.start_seconds for alert in alerts],
        height=0.6,
        color=colors,
        edgecolor=colors,  # Keeps a zero-length alert visible.
    )
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
