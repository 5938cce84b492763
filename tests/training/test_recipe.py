import pytest

from crowdgauge.errors import UserError
from crowdgauge.training.recipe import BUNDLED_RECIPES_DIRECTORY, load_recipe


@pytest.mark.parametrize(
    "path", sorted(BUNDLED_RECIPES_DIRECTORY.rglob("*.yaml")), ids=lambda p: p.stem
)
def test_bundled_recipe_loads(path):
    assert load_recipe(path).model_spec.name == path.stem


def test_extends_overrides_only_given_keys(tmp_path):
    text = "\ufeffextends: gs-yolov5-paper\r\nschedule:\r\n  batch: 4\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode())
    derived, base = load_recipe(tmp_path / "mine.yaml"), load_recipe("gs-yolov5-paper")
    assert (derived.name, derived.schedule.batch, derived.schedule.epochs) == ("mine", 4, 300)
    assert derived.sets == base.sets


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("schedule: {bach: 4}", "schedule.bach: unknown key; did you mean 'batch'"),
        ("yolo: {nek: gs}", "yolo.nek"),
        ("yolo: {widths: [7, 16, 32, 64]}", "multiple of 4"),
        ("yolo: {finds: []}", "finds"),
        ("yolo: {anchors: [[[8, 8]], [], []]}", "anchors"),
        ("ssd: {}", "either yolo or ssd"),
        ("augmentation: {crop: 300}", "multiple of 32"),
        ("schedule: {epochs: null}", "no stop condition"),
    ],
)
def test_invalid_recipe_error_names_cause(tmp_path, text, expected_message):
    (tmp_path / "mine.yaml").write_text(f"extends: gs-yolov5-paper\n{text}")
    with pytest.raises(UserError, match=expected_message):
        load_recipe(tmp_path / "mine.yaml")


def test_circular_extends_is_rejected(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: mine.yaml")
    with pytest.raises(UserError, match="extend each other"):
        load_recipe(tmp_path / "mine.yaml")


def test_name_defaults_to_sanitized_file_stem(tmp_path):
    (path := tmp_path / "my lift (1).YAML").write_text("extends: gs-yolov5-paper")
    assert load_recipe(path).name == "my lift 1"
