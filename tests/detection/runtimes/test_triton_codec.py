import numpy as np
import pytest
from tritonclient.grpc.service_pb2 import ModelInferRequest, ModelInferResponse

from crowdgauge.detection.runtimes.triton_codec import decode_response, encode_request


@pytest.mark.parametrize(
    "shape", [(1, 1, 42, 3), (1, 1, 43, 3), (2, 64, 128, 3), (1, 736, 1280, 3)]
)
def test_encoded_request_parses_at_each_varint_length(shape):
    images = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[..., ::-1]
    request = ModelInferRequest.FromString(encode_request("lift", images, 1.5))
    assert (request.model_name, tuple(request.inputs[0].shape)) == ("lift", shape)
    assert request.parameters["timeout"].int64_param == 1_500_000
    assert list(request.raw_input_contents) == [images.tobytes()]


@pytest.mark.parametrize("candidate_count", [0, 3])
def test_decoded_response_keeps_its_shape(candidate_count):
    candidates = np.arange(10 * candidate_count, dtype=np.float32).reshape(1, 10, candidate_count)
    output = {"name": "candidates", "datatype": "FP32", "shape": candidates.shape}
    response = ModelInferResponse(outputs=[output], raw_output_contents=[candidates.tobytes()])
    np.testing.assert_array_equal(
        decode_response(response.SerializeToString()), candidates, strict=True
    )
