"""The options of `analyze`."""

from dataclasses import dataclass
from pathlib import Path

from crowdgauge.errors import UserError

MIN_CAPTURE_FPS, MAX_CAPTURE_FPS = 0.0001, 10_000


@dataclass(frozen=True, slots=True)
class AnalyzeOptions:
    """The parsed arguments. `crowdgauge analyze --help` describes each one.

    Attributes:
        camera_overrides: The `Camera` fields that were set by flags.
        start: ISO 8601 text, in site time unless it has an offset.
    """

    source_path: Path
    config_path: Path | None
    camera_id: str | None
    camera_overrides: dict[str, object]
    capture_fps: float | None = None
    start: str | None = None
    mot_path: Path | None = None
    csv_path: Path | None = None
    render_path: Path | None = None
    heatmap_path: Path | None = None
    chart_path: Path | None = None

    def __post_init__(self) -> None:
        if (
            self.capture_fps is not None
            and not MIN_CAPTURE_FPS <= self.capture_fps <= MAX_CAPTURE_FPS
        ):
            raise UserError(
                f"--capture-fps must be from {MIN_CAPTURE_FPS:g} to {MAX_CAPTURE_FPS}, "
                f"not {self.capture_fps:g}"
            )

    @property
    def output_paths(self) -> dict[str, Path]:
        """The paths to write, by flag."""
        paths = {
            "--mot": self.mot_path,
            "--csv": self.csv_path,
            "--render": self.render_path,
            "--heatmap": self.heatmap_path,
            "--chart": self.chart_path,
        }
        return {flag: path for flag, path in paths.items() if path}
