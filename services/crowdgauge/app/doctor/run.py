"""Runs every check that applies to the options. A failed check does not stop the others."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from crowdgauge.app.doctor import cameras, endpoints, servers
from crowdgauge.app.doctor.database import StoredState, check_database
from crowdgauge.app.doctor.finding import Finding, report_failure, report_success, report_warning
from crowdgauge.app.doctor.media import check_media_directory
from crowdgauge.app.options import AggregatorOptions, ApiOptions, StorageOptions
from crowdgauge.app.site_arguments import SiteArguments, parse_site_arguments
from crowdgauge.app.site_update import plan_site_update
from crowdgauge.app.validate import describe_site
from crowdgauge.config import Camera, Site
from crowdgauge.errors import UserError
from crowdgauge.store.configuration import ConfigEntry, ResourceKey, get_resource_key

# Checks are I/O-bound. A higher concurrency would exceed a recorder's connection limit.
_MAX_CONCURRENT_CHECKS = 8


def run_checks(
    config_path: Path | None,
    source_texts: Sequence[str],
    data_dir: Path | None,
    storage_options: StorageOptions,
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
) -> Iterator[Finding]:
    arguments = None
    if config_path or source_texts:
        try:
            arguments = parse_site_arguments(config_path, source_texts)
            yield report_success(
                "site", describe_site(arguments.site or Site(), len(arguments.sources))
            )
        except UserError as error:
            yield report_failure(
                "site", error, "correct it; docs/site-file.md explains every field"
            )

    findings, stored_state = check_database(data_dir, storage_options)
    yield from findings
    if not data_dir and (storage_options.redis_url or storage_options.database_url):
        finding, stored_state.statuses = servers.check_redis(storage_options, stored_state.cameras)
        yield finding

    entries = _plan_camera_entries(arguments, stored_state)
    if not entries and stored_state.is_known and not (config_path and arguments is None):
        yield report_warning(
            "cameras", "no camera is configured", "give --config or a SOURCE, or POST /v1/cameras"
        )
    # Runs before the camera checks, whose decoding would distort the inference timing.
    yield from servers.check_detectors(
        aggregator_options, [cameras.get_camera(entry) for entry in entries]
    )
    with ThreadPoolExecutor(_MAX_CONCURRENT_CHECKS) as pool:
        futures: list[Future[Any]] = [
            pool.submit(endpoints.check_certificates, api_options),
            pool.submit(endpoints.check_oidc_provider, api_options),
            pool.submit(endpoints.check_broker, api_options),
            pool.submit(endpoints.check_collector),
            pool.submit(check_media_directory, aggregator_options),
            *(
                pool.submit(cameras.check_camera, entry, stored_state, api_options)
                for entry in entries
            ),
        ]
        try:
            yield from (result for future in futures if (result := future.result()))
        finally:
            pool.shutdown(cancel_futures=True)  # Cancels the pending checks after Ctrl-C.


def _plan_camera_entries(
    arguments: SiteArguments | None, stored_state: StoredState
) -> list[ConfigEntry]:
    """Return the cameras that a service would count if it were started with `arguments`."""
    entries: dict[ResourceKey, ConfigEntry] = {
        ("camera", camera_id): entry for camera_id, entry in stored_state.cameras.items()
    }
    if arguments is None:
        return list(entries.values())
    update = plan_site_update(arguments, entries, stored_state.bindings)
    entries |= {
        get_resource_key(resource): ConfigEntry(resource, "file", 0)
        for resource in update.resources
        if isinstance(resource, Camera)
    }
    return [
        entry
        for key, entry in entries.items()
        if entry.is_adopted or key not in update.removed_keys
    ]
