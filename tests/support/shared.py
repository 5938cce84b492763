"""Locates the labeled test footage, which is not part of the repository."""

import os
from pathlib import Path


def get_shared_directory():
    """Return the directory that CROWDGAUGE_SHARED names. It may not exist."""
    root = Path(__file__).resolve().parents[2]
    return (root / os.environ.get("CROWDGAUGE_SHARED", "../shared")).resolve()
