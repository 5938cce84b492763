"""HOTA and IDF1 on published detections, compared with ByteTrack from the `trackers` package.

python -m benchmarks.tracking
"""

import os
import subprocess
import sys

from benchmarks.processes import ROOT, get_isolated_python
from tests.support.shared import get_shared_directory

# `trackers` depends on another OpenCV distribution, so it needs a separate environment.
PACKAGES = ["trackers==2.6.1", "lap", "msgspec", "pydantic", "pyyaml", "shapely"]

if __name__ == "__main__":
    if not (get_shared_directory() / "data").is_dir():
        sys.exit(f"no test footage in {get_shared_directory()}: set CROWDGAUGE_SHARED")
    command = [get_isolated_python("tracking", PACKAGES), "-m", "benchmarks.trackers_compared"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "services")}
    sys.exit(subprocess.call(command, cwd=ROOT, env=environment))
