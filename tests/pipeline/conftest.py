import pytest

from tests.detection.markers import SpyRuntime, write_marker_model


@pytest.fixture
def runtime(tmp_path):
    return SpyRuntime(write_marker_model(tmp_path / "markers.onnx"))
