"""`crowdgauge analyze --json`, with timestamps recorded as each line is printed.

It prints one JSON object: the `frames` and the `summary`, the time of the `first_count`, and
`cpu_ms_per_frame` and `wall_ms_per_frame`. As in the peer's measurement, those two exclude
startup. They start at the second frame's result, since each of the first two frames may compile
the graph for a size.
"""

import json
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress

from crowdgauge.cli.main import main


class TimestampedOutput:
    """Writes the lines to a file, so that they do not add to the peak memory."""

    def __init__(self, file):
        self.write, self.isatty, self._file = file.write, file.isatty, file
        self.first_times = self.second_times = self.last_times = None

    def flush(self):
        self._file.flush()
        self.last_times = time.process_time(), time.time()
        self.second_times = self.second_times or (self.first_times and self.last_times)
        self.first_times = self.first_times or self.last_times


if __name__ == "__main__":
    sys.argv = ["crowdgauge", "analyze", *sys.argv[1:], "--json"]
    with tempfile.TemporaryFile("w+") as file:
        with redirect_stdout(TimestampedOutput(file)) as output, suppress(SystemExit):
            main()
        file.seek(0)
        *frames, summary = map(json.loads, file)
    cpu_ms, wall_ms = (
        (end - start) * 1e3 / max(1, len(frames) - 2)
        for start, end in zip(output.second_times, output.last_times, strict=True)
    )
    timing = {"cpu_ms_per_frame": cpu_ms, "wall_ms_per_frame": wall_ms}
    print(
        json.dumps(
            {"frames": frames, "summary": summary, "first_count": output.first_times[1], **timing}
        )
    )
