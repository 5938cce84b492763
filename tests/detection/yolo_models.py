"""ONNX models with the output layouts of the YOLO families, which detect red markers."""

import onnx
import onnx.parser

BOX_PIXELS = 96
"""The width and height of every box, in input pixels."""

_GRAPH_TEMPLATE = """
<ir_version: 8, opset_import: ["": {opset}]>
yolo ({element_type}[{shape}] images) => ({element_type}[b, r, c] output0)
<float[1, 3, 1, 1] redness = {{1, -1, 0}}, float zero = {{0}}, float one = {{1}},
 float four = {{4}}, float two = {{2}}, float side = {{{box_pixels}}},
 float unit = {{{coordinate_scale}}},
 int64 down = {{2}}, int64 across = {{3}}, int64[3] flat = {{0, 0, -1}}>
{{
    planes = Cast<to = 1>(images)
    red = Conv(planes, redness)
    cover = AveragePool<kernel_shape = [8, 8], strides = [4, 4], pads = [2, 2, 2, 2]>(red)
    score = Relu(cover)
    zeros = Mul(cover, zero)
    ones = Add(zeros, one)
    steps = Mul(ones, four)
    right = CumSum(steps, across)
    bottom = CumSum(steps, down)
    corner = Concat<axis = 1>(right, bottom)
    pixels = Sub(corner, two)
    center = Mul(pixels, unit)
    sides = Mul(ones, side)
    {output_nodes}
    output0 = Cast<to = {type_id}>(result)
}}
"""
# Of two classes, only the second is ever detected.
_OUTPUT_NODES = {
    "v8": """
    maps = Concat<axis = 1>(center, sides, sides, zeros, score)
    result = Reshape(maps, flat)
    """,
    "v5": """
    maps = Concat<axis = 1>(center, sides, sides, score, zeros, ones)
    rows = Reshape(maps, flat)
    result = Transpose<perm = [0, 2, 1]>(rows)
    """,
    "end-to-end": """
    half = Div(sides, two)
    low = Sub(center, half)
    high = Add(center, half)
    maps = Concat<axis = 1>(low, high, score, ones)
    rows = Reshape(maps, flat)
    flat_shape = Constant<value = int64[1] {-1}>()
    scores = Reshape(score, flat_shape)
    top_k = Constant<value = int64[1] {300}>()
    top_scores, indices = TopK(scores, top_k)
    kept = Gather<axis = 2>(rows, indices)
    result = Transpose<perm = [0, 2, 1]>(kept)
    """,
    "classifier": "result = Flatten(score)",
}


def write_yolo(
    path,
    family,
    shape="1, 3, 640, 640",
    names="{0: 'dog', 1: 'person'}",
    opset=17,
    is_fp16=False,
    coordinate_scale=1,
):
    element_type, type_id = ("float16", 10) if is_fp16 else ("float", 1)
    text = _GRAPH_TEMPLATE.format(
        opset=opset,
        element_type=element_type,
        type_id=type_id,
        shape=shape,
        box_pixels=BOX_PIXELS,
        coordinate_scale=coordinate_scale,
        output_nodes=_OUTPUT_NODES[family],
    )
    model = onnx.parser.parse_model(text)
    if names is not None:
        onnx.helper.set_model_props(model, {"names": names})
    onnx.save(model, path)
    return path
