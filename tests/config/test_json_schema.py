from pathlib import Path

import jsonschema_rs
from ruamel.yaml import YAML

from crowdgauge.config import parse_site
from crowdgauge.config.json_schema import generate_json_schema

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def test_published_schema_is_up_to_date():
    published_schema = (DOCS_DIRECTORY / "site.schema.json").read_text(encoding="utf-8")
    remedy = "run: python -m crowdgauge.config.json_schema > docs/site.schema.json"
    assert published_schema == generate_json_schema(), remedy


def test_documented_site_is_valid_and_misspelled_key_is_not():
    page = (DOCS_DIRECTORY / "site-file.md").read_text(encoding="utf-8")
    example = page.split("```yaml\n")[1].split("```")[0]
    assert parse_site(example, {"LOBBY_PASSWORD": "secret"}).alerts
    validator = jsonschema_rs.validator_for(generate_json_schema())
    validator.validate(YAML(typ="safe", pure=True).load(example))
    assert not validator.is_valid(YAML(typ="safe").load(example.replace("zones:", "zone:")))
