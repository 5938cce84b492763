import json

import onnx
import pytest
from typer.testing import CliRunner

from crowdgauge.cli.app import app
from crowdgauge.detection.metadata import METADATA_KEY
from crowdgauge.detection.models import DEFAULT_MODEL, list_bundled_models, load_model
from crowdgauge.errors import UserError
from tests.detection.markers import write_marker_model


def test_default_model_is_bundled():
    assert load_model().metadata.name == DEFAULT_MODEL


def test_model_name_is_the_file_stem(tmp_path):
    assert load_model(write_marker_model(tmp_path / "lift.onnx")).metadata.name == "lift"


def test_unknown_name_error_lists_bundled_models():
    with pytest.raises(UserError, match=f"no model named yolo.*{DEFAULT_MODEL}"):
        load_model("yolo")


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(UserError, match=r"missing\.onnx does not exist"):
        load_model(tmp_path / "missing.onnx")


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"PK\x03\x04" * 99, None])
def test_non_onnx_file_is_rejected(tmp_path, content):
    path = write_marker_model(tmp_path / "model.onnx")
    path.write_bytes(path.read_bytes()[:300] if content is None else content)
    with pytest.raises(UserError, match="not an ONNX model"):
        load_model(path)


def test_invalid_metadata_is_rejected(tmp_path):
    path = write_marker_model(tmp_path / "model.onnx")
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {METADATA_KEY: '{"name": "incomplete"}'})
    onnx.save(model, path)
    with pytest.raises(UserError, match=r"metadata .* is invalid"):
        load_model(path)


def test_models_list_prints_every_bundled_model():
    table = CliRunner().invoke(app, ["models", "list"]).stdout
    assert f"{DEFAULT_MODEL} (default)" in table
    lines = CliRunner().invoke(app, ["models", "list", "--json"]).stdout.splitlines()
    assert [json.loads(line)["name"] for line in lines] == list(list_bundled_models())
