"""Reads a network camera for the lifetime of one connection."""

import errno
import time
import warnings
from contextlib import closing
from dataclasses import replace
from functools import partial

import av
from av.container import InputContainer
from av.error import UnusedOptionWarning

from crowdgauge.config import Source
from crowdgauge.config.camera import UNCHECKED_CERTIFICATE
from crowdgauge.errors import UserError
from crowdgauge.video.clocks import LiveClock
from crowdgauge.video.decoding.decoded_frame import LiveFrames
from crowdgauge.video.decoding.decoder import Decoder, Packet
from crowdgauge.video.decoding.hardware import GpuProbe
from crowdgauge.video.sampling import FrameSampler
from crowdgauge.video.sources.backlog import BacklogMonitor
from crowdgauge.video.sources.camera_errors import (
    READ_TIMEOUT_MESSAGE,
    READ_TIMEOUT_SECONDS,
    translate_error,
)
from crowdgauge.video.sources.certificates import (
    diagnose_certificate,
    open_tls_options,
    requires_verification,
)
from crowdgauge.video.sources.images import IMAGE_SUFFIXES
from crowdgauge.video.sources.snapshots import IMAGE_FORMATS, poll_snapshots
from crowdgauge.video.sources.unchecked_hls import (
    HLS_CONTAINER_OPTIONS,
    UncheckedHlsClient,
    is_unchecked_hls,
)

# FFmpeg follows an RTSP redirect only to a listed scheme, so this lists only transport protocols.
_TRANSPORT_PROTOCOLS = "tcp,tls,udp,rtp"

# Excludes `file`, so that a remote playlist cannot reference a local file.
_ALL_PROTOCOLS = f"{_TRANSPORT_PROTOCOLS},rtsp,rtsps,http,https,httpproxy,crypto,rtmp,rtmps"

# FFmpeg fetches their segments, with the URL's credentials, without our TLS options.
_PLAYLIST_FORMATS = {"hls", "dash"}

# (open, read) timeouts. After a read times out, FFmpeg flushes its parser and reads once more.
_TIMEOUTS_SECONDS = (READ_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS / 2)

# A larger batch saves little CPU time and delays the sampled frame.
_MAX_BUFFERED_PACKETS = 6

# The TLS options are always passed, since any URL may redirect to one with TLS.
warnings.filterwarnings("ignore", ".*'tls_verify'", UnusedOptionWarning)


def read_stream(
    source: Source,
    sampler: FrameSampler,
    transport: str,
    may_redirect: bool,
    gpu_probe: GpuProbe | None = None,
    certificate: str | None = None,
) -> LiveFrames:
    """Yield frames until the connection fails, then raise `UserError`."""
    options = _build_container_options(source, transport, may_redirect)
    is_verifying = requires_verification(source, certificate)
    if is_verifying and source.scheme == "https":
        options["format_whitelist"] = ",".join(av.formats_available - _PLAYLIST_FORMATS)
    # Without `may_redirect`, FFmpeg's protocol whitelist must keep rejecting https.
    hls_client = None
    if may_redirect and is_unchecked_hls(source, certificate):
        hls_client = UncheckedHlsClient()
        options |= HLS_CONTAINER_OPTIONS
    last_activity_time, timeout_seconds = time.monotonic(), _TIMEOUTS_SECONDS[0]
    try:
        with open_tls_options(source, certificate) as tls_options:
            open_container = partial(
                av.open,
                _format_url(source),
                "r",
                container_options=options | tls_options,
                timeout=_TIMEOUTS_SECONDS,
                io_open=hls_client.open_resource if hls_client else None,
            )
            container = open_container(hwaccel=gpu_probe.open_accelerator() if gpu_probe else None)
            last_activity_time, timeout_seconds = time.monotonic(), _TIMEOUTS_SECONDS[1]
            is_verifying, hls_client = False, None  # Both explain only a failure to open.
            frames = (
                poll_snapshots(container, open_container, sampler)
                if container.format.name in IMAGE_FORMATS
                else _decode_stream(container, sampler)
            )
            with container, closing(frames):
                for frame in frames:
                    yield frame
                    last_activity_time = time.monotonic()
    except av.FFmpegError as error:
        user_error, error_number = translate_error(error), error.errno
    else:
        user_error, error_number = UserError("the camera ended the stream"), None
    if hls_client and hls_client.first_error:
        user_error = hls_client.first_error
    # FFmpeg reports a timeout as invalid data or end of file, depending on the current operation.
    elif time.monotonic() - last_activity_time >= timeout_seconds and type(user_error) is UserError:
        user_error = UserError(READ_TIMEOUT_MESSAGE)
    elif is_verifying and error_number == errno.EIO:
        user_error = diagnose_certificate(source, certificate) or user_error
    elif "format_whitelist" in options and error_number == errno.EINVAL:
        user_error = UserError(
            "the segments of an HLS stream cannot be verified; use the camera's rtsps URL, or "
            f"set its certificate to {UNCHECKED_CERTIFICATE}"
        )
    # Raised outside the except block, so that `__context__` does not hold the URL's password.
    raise user_error


def _format_url(source: Source) -> str:
    url = source.format_unmasked()
    # FFmpeg takes a URL that ends in .jpg and contains `%40d`, as an encoded password may, for a
    # numbered file pattern. An empty fragment hides the suffix, and is not sent.
    is_image_url = source.scheme.startswith("http") and url.lower().endswith(IMAGE_SUFFIXES)
    return f"{url}#" if is_image_url else url


def _build_container_options(source: Source, transport: str, may_redirect: bool) -> dict[str, str]:
    options = {
        "protocol_whitelist": _ALL_PROTOCOLS if may_redirect else _TRANSPORT_PROTOCOLS,
        "analyzeduration": "100000",  # Microseconds. FFmpeg's default is 5 s.
    }
    if source.scheme.startswith("rtsp"):
        options |= {
            "rtsp_transport": transport,
            "allowed_media_types": "video",
            "probesize": "32",  # The SDP already names the codec.
            "buffer_size": str(4 * 2**20),  # Fits a large keyframe over UDP.
        }
    return options


def _is_recording(container: InputContainer, decoder: Decoder) -> bool:
    """Whether this is a file on a web server, which would arrive faster than real time."""
    if not container.duration or container.format.name.startswith("rtsp"):
        return False
    # A live fragmented MP4 has its first fragment's duration, but no sample table and no length.
    is_fragmented_mp4 = container.format.name.startswith("mov") and not decoder.stream.frames
    return not is_fragmented_mp4 or bool(container.size)


def _decode_stream(container: InputContainer, sampler: FrameSampler) -> LiveFrames:
    decoder = Decoder(container, "the stream")
    if _is_recording(container, decoder):
        raise UserError("that address is a recording, not a live stream; download it first")
    clock, backlog = LiveClock(), BacklogMonitor()
    has_keyframe = has_skipped = is_skipping = False
    buffered_packets: list[tuple[Packet, float]] = []
    for packet in container.demux(decoder.stream):
        if not packet.size:
            continue
        arrival_time = time.time()
        if packet.is_keyframe and (timestamp := decoder.pts_to_seconds(packet.pts)) is not None:
            is_skipping = backlog.should_skip_gop(timestamp, time.monotonic())
            has_skipped |= is_skipping
        yield None
        if is_skipping:
            continue
        buffered_packets.append((packet, arrival_time))
        # Decoding in batches takes 25% less CPU time, because the caches stay warm. A frame's time
        # never exceeds its arrival time, so no buffered frame would have been sampled.
        if len(buffered_packets) < _MAX_BUFFERED_PACKETS and not sampler.is_due(arrival_time):
            continue
        batch, buffered_packets = buffered_packets, []
        raw_frames = (
            (raw_frame, packet_time)
            for buffered_packet, packet_time in batch
            for raw_frame in decoder.decode(buffered_packet)
        )
        for raw_frame, packet_time in raw_frames:
            frame_time = clock.assign_time(raw_frame.timestamp, packet_time)
            has_keyframe |= raw_frame.frame.key_frame
            if raw_frame.is_valid and sampler.sample_frame(frame_time):
                frame = decoder.create_decoded_frame(raw_frame, frame_time)
                yield replace(
                    frame,
                    follows_keyframe=has_keyframe,
                    follows_skip=has_skipped,
                    decode_seconds=time.time() - arrival_time,
                )
                has_keyframe = has_skipped = False
