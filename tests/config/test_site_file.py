import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.config import dump_site, load_site, parse_site
from crowdgauge.errors import UserError

SITE_YAML = """\
site: {id: 7, timezone: Europe/London}
cameras:
  - id: yard
    name: 北口 ساحة
    source: clips/yard.mp4
    calibration:
      points:
        - {image: [0.4, 0.5], floor: [0, 10]}
        - {image: [0.6, 0.5], floor: [4, 10]}
        - {image: [0.9, 0.9], floor: [4, 0]}
        - {image: [0.1, 0.9], floor: [0, 0]}
    zones:
      - id: no
        polygon: [[0.2, 0.6], [0.8, 0.6], [0.8, 0.9], [0.2, 0.9]]
    lines:
      - {id: 007, start: [0.5, 1], end: [0.5, 0.5]}
spaces:
  - id: hall
    reset_at: 22:00
    doors: [{camera: yard, line: 007, reverse: no}]
alerts:
  - {id: crush, kind: density, camera: yard, zone: no, above: 2}
"""


@pytest.fixture
def load_site_text(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "site.yaml").write_bytes(text.encode(encoding))
        return load_site(tmp_path / "site.yaml")

    return write_and_load


def test_scalars_are_typed_by_schema(load_site_text, tmp_path):
    site = load_site_text(SITE_YAML)
    camera, space = site.cameras[0], site.spaces[0]
    assert (site.site.id, camera.zones[0].id, camera.lines[0].id) == ("7", "no", "007")
    assert (camera.name, camera.fps) == ("北口 ساحة", 10)
    assert (space.reset_at, space.doors[0].reverse) == ("22:00", False)
    assert camera.source.path == str(tmp_path / "clips" / "yard.mp4")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SITE_YAML.replace("\n", "\r\n"),
        "---\n# A comment.\n" + SITE_YAML + "retention:\n\n",
        SITE_YAML.replace("22:00", "10:00 PM").replace("density", "Density"),
        SITE_YAML.replace(" ", "\xa0"),
        SITE_YAML.replace("Europe/London", "europe/london"),
        SITE_YAML.replace("{id: crush, kind: density,", "{<<: {id: a, kind: density}, id: crush,"),
    ],
)
def test_equivalent_spellings_give_same_site(load_site_text, text):
    assert load_site_text(text) == load_site_text(SITE_YAML)


def test_variables_are_expanded_only_in_files(load_site_text, monkeypatch):
    monkeypatch.setenv("PASSWORD", "p@ss: #1")
    text = SITE_YAML.replace("clips/yard.mp4", "rtsp://${LOGIN_NAME:-admin}:${PASSWORD}@cam/live")
    source = load_site_text(text).cameras[0].source
    assert (source.user, source.password) == ("admin", "p@ss: #1")
    assert (
        parse_site(SITE_YAML.replace("北口 ساحة", "${PASSWORD}")).cameras[0].name == "${PASSWORD}"
    )


def test_dump_round_trips(load_site_text):
    site = load_site_text(
        SITE_YAML.replace("北口 ساحة", "$${HOME} $$${HOME}").replace("id: crush", "id: 'null'")
    )
    assert site.cameras[0].name == "${HOME} $${HOME}"
    assert load_site_text(dump_site(site)) == site


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ("zones:", "zone:", "line 12: camera 'yard', zone: unknown key; did you mean 'zones'?"),
        ("polygon", "poligon", "line 14: camera 'yard', zone 'no', poligon: unknown key; did you"),
        ("name:", "source: a\n    name:", "line 6: source: repeated key, first on line 4"),
        ("    source: clips/yard.mp4\n", "", "line 3: camera 'yard', source: this key is required"),
        ("[0.8, 0.6]", "[512, 288]", "zone 'no', polygon[1][0]: 512 is outside 0 to 1; image"),
        ("[0.8, 0.6]", "[0,8, 0,6]", "polygon[1]: a point is [x, y] with decimal points"),
        ("[0.2, 0.6], [0.8, 0.6]", "[0.8, 0.6], [0.2, 0.6]", "polygon: its edges cross; list"),
        ("[0.2, 0.6]", "[0.2, 0.1]", "camera 'yard', zone 'no', polygon: it reaches the calibr"),
        ("[0.6, 0.5]", "[0.5, 0.9]", "camera 'yard', calibration.points: the points are collinear"),
        ("[0.5, 0.5]}", "[0.5, 1]}", "line 16: camera 'yard', line '007', end: the line has no"),
        ("name: 北口 ساحة", "fps: 7,5", "line 4: camera 'yard', fps: expected a number"),
        ("name: 北口 ساحة", "fps: nan", "fps: it should be a finite number"),
        ("id: yard", "id: a/b", "an id is letters, digits"),
        ("Europe/London", "Europe", "line 1: site.timezone: no such time zone"),
        ("22:00", "25:00", "line 19: space 'hall', reset_at: write a time of day as HH:MM"),
        ("line: 007", "line: 07", "doors[0].line: there is no line '07'; did you mean '007'?"),
        (", above: 2", "", "alert 'crush', above: a density alert needs this key"),
        ("above: 2", "above: 2, clear_at: 3", "clear_at: it must be at most above"),
        ("alerts:", "alerts:\n  - {id: crush, kind: camera}", "the id 'crush' is used twice"),
        ("clips/yard.mp4", "${NOT_SET}", "line 5: the variable NOT_SET is not set"),
        ("    name", "\tname", "line 4: YAML allows no tabs"),
        ("clips/yard.mp4", '"C:\\clips"', "line 5: a backslash"),
        ("clips/yard.mp4", "rtsp://u:SECRET: x@cam", "line 5: not valid YAML"),
        ("source: clips/yard.mp4", "rtsp://u:SECRET@cam: 1", "line 5: camera 'yard', (key): unk"),
        ("clips/yard.mp4", "[" * 5000, "levels"),
        ("clips/yard.mp4", "[" * 20, "line 5: more than 16 levels"),
        ("clips/yard.mp4", "\n      " + "- " * 200_000, "line 6: more than 16 levels"),
        ("clips/yard.mp4", "&a [*a]", "levels"),
        (SITE_YAML, "", "the site file is empty"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_site_gives_one_line_with_field_path(
    load_site_text, old_text, new_text, expected_message
):
    with pytest.raises(UserError) as error:
        load_site_text(SITE_YAML.replace(old_text, new_text))
    assert expected_message in str(error.value)
    assert "\n" not in str(error.value)
    assert "SECRET" not in str(error.value)


def test_exponential_alias_expansion_is_rejected():
    levels = [f"k{level + 1}: &a{level + 1} [{f'*a{level}, ' * 10}]" for level in range(9)]
    with pytest.raises(UserError, match="values"):
        parse_site("\n".join(["k0: &a0 x", *levels]))


def test_unreadable_file_is_rejected(load_site_text, tmp_path):
    with pytest.raises(UserError, match="cannot read"):
        load_site(tmp_path / "absent.yaml")
    with pytest.raises(UserError, match="save it as UTF-8"):
        load_site_text(SITE_YAML, "utf-16")


@given(
    st.integers(0, len(SITE_YAML)),
    st.integers(0, 9),
    st.text(" \n\t:-,[]{}&*!%'\"#?|0.e\0", max_size=4),
)
def test_random_edit_parses_or_gives_one_line_error(position, removed_count, inserted_text):
    text = SITE_YAML[:position] + inserted_text + SITE_YAML[position + removed_count :]
    try:
        outcome = f"line: {len(parse_site(text).cameras)}"
    except UserError as error:
        outcome = str(error)
    assert outcome.startswith("line")
    assert "\n" not in outcome
