"""Encodes Triton inference requests and decodes their responses."""

import numpy as np
from numpy.typing import NDArray
from tritonclient.grpc.service_pb2 import ModelInferRequest, ModelInferResponse

from crowdgauge.detection.metadata import INPUT_NAME, OUTPUT_NAME

INFER_METHOD = "/inference.GRPCInferenceService/ModelInfer"

_LENGTH_DELIMITED = 2
_PIXELS_TAG = ModelInferRequest.RAW_INPUT_CONTENTS_FIELD_NUMBER << 3 | _LENGTH_DELIMITED


def encode_request(model_name: str, images: NDArray[np.uint8], timeout_seconds: float) -> bytes:
    """The pixel field is appended manually, with one copy. protobuf would make four."""
    request = ModelInferRequest(
        model_name=model_name,
        inputs=[{"name": INPUT_NAME, "datatype": "UINT8", "shape": images.shape}],
        outputs=[{"name": OUTPUT_NAME}],
        # Lets the server drop a queued request after the client has timed out.
        parameters={"timeout": {"int64_param": round(timeout_seconds * 1e6)}},
    )
    pixels = np.ascontiguousarray(images).data
    field_header = _encode_varints(_PIXELS_TAG, pixels.nbytes)
    return b"".join((request.SerializeToString(), field_header, pixels))


def decode_response(data: bytes) -> NDArray[np.float32]:
    response = ModelInferResponse.FromString(data)
    candidates = np.frombuffer(response.raw_output_contents[0], np.float32)
    return candidates.reshape(response.outputs[0].shape)


def _encode_varints(*values: int) -> bytearray:
    encoded = bytearray()
    for value in values:
        remaining_bits = value
        while remaining_bits > 0x7F:
            encoded.append(remaining_bits & 0x7F | 0x80)
            remaining_bits >>= 7
        encoded.append(remaining_bits)
    return encoded
