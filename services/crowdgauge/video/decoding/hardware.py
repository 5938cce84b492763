"""Hardware decoding on an NVIDIA GPU (NVDEC)."""

import logging

import av
import numpy as np
from av.codec.hwaccel import HWAccel

logger = logging.getLogger(__name__)

_PROBE_FRAME_SIZE = 256  # Above every GPU's minimum frame size.


class GpuProbe:
    """Probes the GPU at each connection, so that a missing or failed GPU stops no camera."""

    def __init__(self) -> None:
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width = encoder.height = _PROBE_FRAME_SIZE
        encoder.pix_fmt = "yuv420p"
        black_frame = av.VideoFrame.from_ndarray(
            np.zeros((_PROBE_FRAME_SIZE, _PROBE_FRAME_SIZE, 3), np.uint8)
        )
        self._keyframe = b"".join(map(bytes, encoder.encode(black_frame) + encoder.encode(None)))
        self._was_usable: bool | None = None

    def open_accelerator(self) -> HWAccel | None:
        """Return `av.open`'s `hwaccel`, or None for the CPU. Unsupported codecs use the CPU too."""
        # Share the primary CUDA context: one per camera would take hundreds of megabytes each.
        accelerator = HWAccel("cuda", allow_software_fallback=True, options={"primary_ctx": "1"})
        is_usable = self.probe_pixel_format(accelerator) == "nv12"
        if is_usable != self._was_usable:
            self._was_usable = is_usable
            if is_usable:
                logger.info("Decoding on the GPU")
            else:
                logger.warning("Decoding on the CPU, as no NVIDIA GPU's decoder can be opened")
        return accelerator if is_usable else None

    def probe_pixel_format(self, accelerator: HWAccel | None) -> str | None:
        """Decode one frame and return its pixel format, or None on failure.

        A GPU can open and still lack a decoder, as a Jetson's does.
        """
        try:
            decoder = av.CodecContext.create("h264", "r", accelerator)
            frames = decoder.decode(av.Packet(self._keyframe)) + decoder.decode(None)
        except av.FFmpegError:
            return None
        return frames[0].format.name if frames else None
