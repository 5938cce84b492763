"""Checks Redis, and the detection models in process or on Triton."""

import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing

import numpy as np

from crowdgauge.app.aggregator import open_runtime_provider
from crowdgauge.app.doctor.database import ReportedStatus
from crowdgauge.app.doctor.finding import Finding, report_failure, report_success
from crowdgauge.app.options import AggregatorOptions, StorageOptions
from crowdgauge.config import Camera
from crowdgauge.detection.detector import Detector
from crowdgauge.detection.models import DEFAULT_MODEL
from crowdgauge.detection.runtimes.base import RuntimeProvider
from crowdgauge.errors import UserError
from crowdgauge.transport.base import Transport, TransportError
from crowdgauge.transport.redis_streams import RedisTransport
from crowdgauge.transport.state import STATE_TTL_SECONDS, CameraState
from crowdgauge.video.frame_codec import JpegCodec
from crowdgauge.vision.frame import Frame

_TIMED_DETECTION_COUNT = 3


def check_redis(
    options: StorageOptions, camera_ids: Collection[str]
) -> tuple[Finding, dict[str, ReportedStatus]]:
    """Return the finding, and the status of each camera that a service is reading."""
    if not options.redis_url:
        remedy = "set CROWDGAUGE_REDIS_URL, which `ingest` and `aggregator` need"
        return report_failure("redis", "a database URL is set, but no Redis URL", remedy), {}
    try:
        transport = RedisTransport(options.redis_url, JpegCodec, options.allow_redis_persistence)
        with closing(transport):
            transport.check_connection()
            statuses = _read_camera_statuses(transport, camera_ids)
            return report_success("redis", "connected"), statuses
    except (UserError, TransportError) as error:
        remedy = "check the server, and the host, port and password in CROWDGAUGE_REDIS_URL"
        return report_failure("redis", error, remedy), {}


def _read_camera_statuses(
    transport: Transport[Frame], camera_ids: Collection[str]
) -> dict[str, ReportedStatus]:
    reports, now = transport.get_reports(camera_ids), time.time()
    statuses = {
        camera_id: ReportedStatus(report.status, report.cause, {})
        for camera_id, report in reports.items()
        if now - report.time < STATE_TTL_SECONDS
    }
    for camera_id, published_state in transport.get_states(statuses).items():
        state = CameraState.decode(published_state.body, now)
        if statuses[camera_id].status == "online" and state.status not in ("offline", "connecting"):
            statuses[camera_id] = ReportedStatus(state.status, state.cause, state.quality_reasons)
    return statuses


def check_detectors(options: AggregatorOptions, cameras: Iterable[Camera]) -> Iterator[Finding]:
    """Run inference on a blank frame with each model that `cameras` or `options` name."""
    remedy = (
        "check CROWDGAUGE_TRITON_URL (the gRPC port, 8001) and Triton's log; see docs/triton.md"
    )
    try:
        runtime_provider = open_runtime_provider(options)
    except UserError as error:
        yield report_failure("triton", error, remedy)
        return
    with closing(runtime_provider):
        if error_message := runtime_provider.check_readiness():
            yield report_failure("triton", error_message, remedy)
            return
        if options.triton_url:
            yield report_success("triton", "it is ready")
        default_model = options.model or DEFAULT_MODEL
        for model in sorted(
            {default_model, *(camera.model or default_model for camera in cameras)}
        ):
            yield _check_model(runtime_provider, model, uses_triton=bool(options.triton_url))


def _check_model(runtime_provider: RuntimeProvider, model: str, uses_triton: bool) -> Finding:
    check_name, pixels, durations_seconds = f"model {model}", np.zeros((360, 640, 3), np.uint8), []
    try:
        detector = Detector(runtime_provider.get_runtime(model))
        for _ in range(_TIMED_DETECTION_COUNT):
            start_time = time.perf_counter()
            detector.detect(pixels)
            durations_seconds.append(time.perf_counter() - start_time)
        metadata = detector.runtime.metadata
    except UserError as error:
        remedy = "name one of `crowdgauge models list`, or the path of an .onnx file"
        if uses_triton:
            remedy = "add it to Triton's repository with `crowdgauge export`, or name another"
        return report_failure(check_name, error, remedy)
    latency = f"{1000 * min(durations_seconds):.0f} ms for a 640x360 frame"
    return report_success(
        check_name, f"version {metadata.version}, {metadata.precision}, {latency}"
    )
