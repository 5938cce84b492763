"""Tone mapping from HDR to the SDR brightness and colors that detectors are trained on.

FFmpeg's exact conversion takes 2 s to initialize and 4 ms per frame. A lookup table and a matrix
are accurate enough for counting. The constants are from ITU-R BT.2100.
"""

from functools import cache
from typing import cast

import cv2
import numpy as np
from av.video.reformatter import ColorTrc
from numpy.typing import NDArray

from crowdgauge.vision.frame import Pixels

HDR_TRANSFER_FUNCTIONS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)

_WHITE_NITS = 203
_BT2020_TO_BT709 = np.array([[1.66, -0.59, -0.07], [-0.12, 1.13, -0.01], [-0.02, -0.10, 1.12]])


def tone_map_to_sdr(pixels: Pixels, transfer_function: int) -> Pixels:
    return cast(
        Pixels,
        cv2.transform(cv2.LUT(pixels, _build_lookup_table(transfer_function)), _BT2020_TO_BT709),
    )


@cache
def _build_lookup_table(transfer_function: int) -> Pixels:
    signal = np.linspace(0, 1, 256)
    nits = (
        _convert_pq_to_nits(signal)
        if transfer_function == ColorTrc.SMPTE2084
        else _convert_hlg_to_nits(signal)
    )
    level = (nits / _WHITE_NITS) ** (1 / 2.4)
    # Highlights roll off, so that a person in front of a window is not clipped to white.
    compressed_level = np.where(level < 0.8, level, 0.8 + 0.2 * np.tanh((level - 0.8) / 0.2))
    return cast(Pixels, np.rint(255 * compressed_level).astype(np.uint8))


def _convert_pq_to_nits(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    root = signal ** (1 / 78.84375)
    ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return np.asarray(10_000 * ratio ** (1 / 0.1593017578125))


def _convert_hlg_to_nits(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    log_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.asarray(1000 * np.where(signal <= 0.5, signal**2 / 3, log_segment) ** 1.2)
