"""Checks the media directory, without creating it."""

import os
import shutil

from crowdgauge.app.data_directory import resolve_data_directory
from crowdgauge.app.doctor.finding import Finding, report_failure, report_success, report_warning
from crowdgauge.app.options import AggregatorOptions
from crowdgauge.store.media import GIGABYTE, RESERVED_DISK_BYTES


def check_media_directory(options: AggregatorOptions) -> Finding | None:
    if options.media_dir is None:
        return None
    directory = resolve_data_directory(options.media_dir)
    existing_path = next(filter(os.path.exists, (directory, *directory.parents)), directory)
    if not (existing_path.is_dir() and os.access(existing_path, os.W_OK)):
        detail = f"{existing_path} is not a writable directory"
        return report_failure("media", detail, "correct --media-dir, or its permissions")
    free_bytes = shutil.disk_usage(existing_path).free
    detail = f"{directory} has {free_bytes / GIGABYTE:.1f} GB free"
    if free_bytes < RESERVED_DISK_BYTES:
        return report_warning("media", f"{detail}, so nothing is stored", "free some space")
    return report_success("media", detail)
