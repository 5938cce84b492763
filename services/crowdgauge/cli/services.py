"""The long-running commands: `demo`, `run`, `ingest` and `aggregator`.

Each imports its wiring inside `start_service`, which runs after the signal handlers are set.
"""

from crowdgauge.app.options import (
    AggregatorOptions,
    ApiOptions,
    ConfigPath,
    DataDir,
    IngestOptions,
    LogOptions,
    SecretKey,
    StorageOptions,
)
from crowdgauge.app.supervisor import ServiceSupervisor, run_until_stopped
from crowdgauge.cli.flags import Sources, expand_options


@expand_options
def demo(
    api_options: ApiOptions, aggregator_options: AggregatorOptions, log_options: LogOptions
) -> None:
    """Count a simulated lobby. It needs no camera, file or network, and stores nothing."""

    def start_service(supervisor: ServiceSupervisor) -> None:
        from crowdgauge.app.standalone import start_demo
        from crowdgauge.cli.live_view import LiveView

        view = LiveView()
        service = start_demo(
            supervisor, api_options, aggregator_options, log_options, view.create_log_handler()
        )
        title = "crowdgauge demo: a simulated lobby, counted by the real detector"
        view.start(supervisor, service, title, service.data_directory)

    run_until_stopped(start_service)


@expand_options
def run(
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
    log_options: LogOptions,
    sources: Sources = None,
    config: ConfigPath = None,
    data_dir: DataDir = None,
    secret_key: SecretKey = None,
) -> None:
    """Count live cameras and serve the API, all in one process."""

    def start_service(supervisor: ServiceSupervisor) -> None:
        from crowdgauge.app.site_arguments import parse_site_arguments
        from crowdgauge.app.standalone import start_standalone_service
        from crowdgauge.cli.live_view import LiveView

        view = LiveView()
        service = start_standalone_service(
            supervisor,
            parse_site_arguments(config, sources or []),
            data_dir,
            secret_key,
            api_options,
            aggregator_options,
            log_options,
            view.create_log_handler(),
        )
        title = f"crowdgauge is running, with its data in {service.data_directory}"
        view.start(supervisor, service, title, service.data_directory if data_dir else None)

    run_until_stopped(start_service)


@expand_options
def ingest(
    ingest_options: IngestOptions, storage_options: StorageOptions, log_options: LogOptions
) -> None:
    """The deployed service that reads its leased cameras into Redis."""

    def start_service(supervisor: ServiceSupervisor) -> None:
        from crowdgauge.app.deployed import start_ingest_service

        start_ingest_service(supervisor, ingest_options, storage_options, log_options)

    run_until_stopped(start_service)


@expand_options
def aggregator(
    storage_options: StorageOptions,
    api_options: ApiOptions,
    aggregator_options: AggregatorOptions,
    log_options: LogOptions,
    config: ConfigPath = None,
) -> None:
    """The deployed service that counts its leased cameras and serves the API."""

    def start_service(supervisor: ServiceSupervisor) -> None:
        from crowdgauge.app.deployed import start_aggregator_service

        start_aggregator_service(
            supervisor, config, storage_options, api_options, aggregator_options, log_options
        )

    run_until_stopped(start_service)
