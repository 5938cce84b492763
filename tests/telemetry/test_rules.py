import json
import re
from pathlib import Path

from tests.telemetry.promtool import run_promtool
from tests.telemetry.queries import ROOT, list_panel_queries, load_dashboard, load_rules

RULE_TESTS_PATH = Path(__file__).with_name("rules_test.yaml")


def test_every_rule_passes_promtool_unit_tests():
    run_promtool("test", "rules", RULE_TESTS_PATH)
    tested_alerts = re.findall(r"alertname: (\w+)\n +exp_alerts", RULE_TESTS_PATH.read_text())
    assert set(tested_alerts) == {rule["alert"] for rule in load_rules()}


def test_rule_runbook_annotations_match_headings():
    headings = re.findall(r"^## (.+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert {rule["annotations"]["runbook"] for rule in load_rules()} <= set(headings)


def test_dashboard_queries_are_valid_promql(tmp_path):
    queries = [query.replace("$__rate_interval", "1m") for query in list_panel_queries()]
    recording_rules = [
        {"record": f"query_{index}", "expr": query} for index, query in enumerate(queries)
    ]
    (tmp_path / "rules").write_text(
        json.dumps({"groups": [{"name": "all", "rules": recording_rules}]})
    )
    run_promtool("check", "rules", tmp_path / "rules")


def test_dashboard_panels_do_not_overlap():
    grid_positions = [panel["gridPos"] for panel in load_dashboard()["panels"]]
    cells = [
        (position["x"] + x, position["y"] + y)
        for position in grid_positions
        for x in range(position["w"])
        for y in range(position["h"])
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) < 24
