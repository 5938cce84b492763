"""The PromQL of the shipped dashboard and rules."""

import json
import re
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[2]
CHART_FILES_DIRECTORY = ROOT / "charts/crowdgauge/files"

_NON_METRIC_PATTERN = re.compile(r"\{[^}]*\}|\[[^]]*\]|\b(by|on)\s*\([^)]*\)|\w+\(")
_OPERATORS = {"and", "or", "unless", "sum", "max", "count"}


def load_rules():
    return [
        rule
        for group in YAML().load(CHART_FILES_DIRECTORY / "rules.yaml")["groups"]
        for rule in group["rules"]
    ]


def load_dashboard():
    return json.loads((CHART_FILES_DIRECTORY / "dashboard.json").read_text(encoding="utf-8"))


def list_panel_queries():
    return [
        target["expr"]
        for panel in load_dashboard()["panels"]
        for target in panel.get("targets", ())
    ]


def list_metric_names():
    """Return the metric names in all queries, except `up`, which Prometheus generates."""
    variables = [
        variable
        for variable in load_dashboard()["templating"]["list"]
        if variable["type"] == "query"
    ]
    queries = [*list_panel_queries(), *(rule["expr"] for rule in load_rules())]
    queries += [variable["query"].rpartition(",")[0] for variable in variables]
    identifiers = re.findall(r"\b[a-z_]\w*", _NON_METRIC_PATTERN.sub(" ", " ".join(queries)))
    return set(identifiers) - _OPERATORS - {"up"}
