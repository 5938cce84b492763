"""The data that commit 8c64901 stored. The README in its directory describes it."""

import shutil
from pathlib import Path

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-1"


def copy_data_directory(parent_directory):
    return shutil.copytree(FIXTURE_DIRECTORY / "data", parent_directory / "data")
