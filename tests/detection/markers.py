"""A real ONNX model that detects red squares as heads, so that tests have exact ground truth."""

import json
from dataclasses import asdict, replace

import numpy as np
import onnx
import onnx.parser

from crowdgauge.detection.metadata import METADATA_KEY, ModelMetadata
from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.base import RuntimeUnavailableError
from crowdgauge.detection.runtimes.in_process import OpenVinoRuntime

METADATA = ModelMetadata("markers", "0123abcd", "fp32", ["head"], 0.4, 640, fixed_size=False)
MARKER_PIXELS = 16
CROWD_POSITIONS = [(x, y) for x in np.arange(0.1, 1, 0.1) for y in (0.2, 0.5, 0.8)]

_GRAPH_TEMPLATE = """
<ir_version: 8, opset_import: ["": 17]>
markers (uint8[batch, height, width, 3] images) => (float[batch, 10, n] candidates)
<float[1, 3, 1, 1] redness = {0.003922, -0.003922, 0}, float zero = {0}, float one = {1},
 float two = {2}, float stride = {4}, float half = {HALF}, int64 down = {2}, int64 across = {3},
 int64[3] flat = {0, 10, -1}>
{
    floats = Cast<to = 1>(images)
    planes = Transpose<perm = [0, 3, 1, 2]>(floats)
    red = Conv(planes, redness)
    cover = AveragePool<kernel_shape = [16, 16], strides = [4, 4], pads = [6, 6, 6, 6],
                        count_include_pad = 1>(red)
    best = MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(cover)
    is_peak = Equal(cover, best)
    score = Where(is_peak, cover, zero)
    zeros = Mul(cover, zero)
    ones = Add(zeros, one)
    steps = Mul(ones, stride)
    right = CumSum(steps, across)
    bottom = CumSum(steps, down)
    x = Sub(right, two)
    y = Sub(bottom, two)
    x1 = Sub(x, half)
    y1 = Sub(y, half)
    x2 = Add(x, half)
    y2 = Add(y, half)
    maps = Concat<axis = 1>(score, zeros, x1, y1, x2, y2, zeros, zeros, zeros, zeros)
    candidates = Reshape(maps, flat)
}
"""


def write_marker_model(path, head_pixels=MARKER_PIXELS, **metadata):
    """Write the model. It reports every head as `head_pixels` wide, at any input size."""
    model = onnx.parser.parse_model(_GRAPH_TEMPLATE.replace("HALF", str(head_pixels / 2)))
    metadata_json = json.dumps(asdict(replace(METADATA, **metadata)))
    onnx.helper.set_model_props(model, {METADATA_KEY: metadata_json})
    onnx.save(model, path)
    return path


def draw_markers(heads, size=(640, 360), redness=255):
    """Draw a marker at each normalized (x, y) on a gray image. `size` is (width, height)."""
    width, height = size
    half_size = round(MARKER_PIXELS / 2 * max(size) / METADATA.side)
    pixels = np.full((height, width, 3), 90, np.uint8)
    for x, y in heads:
        left, top = round(x * width) - half_size, round(y * height) - half_size
        pixels[max(top, 0) : top + 2 * half_size, max(left, 0) : left + 2 * half_size] = (
            redness,
            0,
            0,
        )
    return pixels


def get_head_centers(detections):
    """Return the centers of the counted heads, from left to right."""
    heads = detections.heads[detections.is_confident]
    centers = (heads[:, :2] + heads[:, 2:]) / 2
    return centers[np.lexsort(centers.T[::-1])]


class SpyRuntime(OpenVinoRuntime):
    """Records the input size of each call, and raises while `is_unavailable` is set."""

    def __init__(self, path):
        super().__init__(load_model(path))
        self.input_sizes = []
        self.is_unavailable = False

    def infer(self, images):
        if self.is_unavailable:
            raise RuntimeUnavailableError("the runtime is unavailable")
        self.input_sizes.append(max(images.shape[1:3]))
        return super().infer(images)
