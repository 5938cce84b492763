"""The chart's check of `siteFile`, which needs no cluster."""

import pytest

from crowdgauge.config import parse_site
from crowdgauge.errors import UserError
from tests.api.test_docs import extract_examples
from tests.deploy.kubernetes import CHART_DIRECTORY, Cluster

CAMERA = "{id: a, source: 'rtsp://cam:hunter2@192.0.2.1/a'"
LENIENT_SITE = """\ufeff
site: {id: no}
spaces:
cameras:
\xa0\xa0- &base {id: 7, source: "${URL}", view: " Overhead", transport: "${MODE:-tcp}"}
\xa0\xa0- {<<: *base, id: 8, labels: {on: 1}, zones: , ignore: [[[0, 0], [1, 0], [1, 1]]]}
alerts:
  - {id: a, kind: out_of_hours, camera: 7, hours: [{days: [Monday], open: 8:00, close: 22:00}]}
"""


def render_site_file(directory, text):
    (directory / "site.yaml").write_text(text, "utf-8")
    options = ["--set=existingSecret=keys", f"--set-file=siteFile={directory / 'site.yaml'}"]
    return Cluster(directory).run_tool("helm", "template", "site", CHART_DIRECTORY, *options)


def test_chart_accepts_what_the_loader_accepts(tmp_path):
    assert len(parse_site(LENIENT_SITE, {"URL": "demo"}).cameras) == 2
    for text in (LENIENT_SITE, extract_examples("site-file.md", "yaml")[0]):
        result = render_site_file(tmp_path, text)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("camras: []", "siteFile.camras: unknown key"),
        (f"cameras: [{CAMERA}, lines: [{{id: b, stat: [0, 0]}}]}}]", "[0].lines[0].stat: unknown"),
        (f"cameras: [{CAMERA}, view: overhed}}]", "cameras[0].view: use one of angled, overhead"),
        ("cameras: [{id: a}]", "cameras[0].source: this key is required"),
        ("cameras: [{id: a, 'rtsp://cam:hunter2@b'}]", "cameras[0].(key): unknown key"),
        (f"cameras: {CAMERA}}}", "siteFile.cameras: expected a list"),
        (f"site:\ncameras: [{CAMERA}", "not valid YAML line 2"),
    ],
)
def test_chart_rejects_misspelt_site_file(tmp_path, text, expected_message):
    with pytest.raises(UserError):
        parse_site(text)
    result = render_site_file(tmp_path, text)
    assert result.returncode == 1
    assert expected_message in result.stderr
    assert "hunter2" not in result.stderr
