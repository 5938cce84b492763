import json
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdgauge.config import parse_site
from crowdgauge.config.body_template import BodyTemplate
from crowdgauge.errors import UserError
from tests.api.test_docs import extract_examples

JSON = "application/json"
JSON_TEMPLATE = BodyTemplate(
    '{"a\\"": {{ summary }}, "b": "<{{ summary }}\\\\", "c": {{ summary }}}', JSON
)
XML_TEMPLATE = BodyTemplate("<a b='{{ summary }}'>{{ summary }}</a>", "text/xml")
FORM_TEMPLATE = BodyTemplate("a={{ summary }}&b=1", "application/x-www-form-urlencoded")
MARKUP = st.sampled_from([*"\"'\\<>&=,ü ", "]]>", "{{ id }}", "true", "[1]", "\\u0041"])


@given(st.lists(MARKUP, min_size=1).map("".join))
def test_text_stays_text_in_every_position(text):
    variables = {"summary": text}
    assert json.loads(JSON_TEMPLATE.render(variables)) == {'a"': text, "b": f"<{text}\\", "c": text}
    element = ElementTree.fromstring(XML_TEMPLATE.render(variables))
    assert (element.text, element.attrib, len(element)) == (text, {"b": text}, 0)
    assert parse_qs(FORM_TEMPLATE.render(variables)) == {"a": [text], "b": ["1"]}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ data }}", {"value": 1.26, "items": None}),
        (
            '[{{ data.absent.deep }}, "{{ data.items }}", "{{ data.value | round(1) }}"]',
            [None, "", "1.3"],
        ),
        ("{{ 'a\"' if type in ['x', 'y'] else -1 }}", 'a"'),
        (
            "[{% for k, v in data | items %}{{ k }}{% if not loop.last %},{% endif %}{% endfor %}]",
            ["value", "items"],
        ),
        ("[{{ type.__class__ }}, {{ type.upper }}, {{ data.keys }}]", [None, None, None]),
    ],
)
def test_template_renders_json(source, expected):
    variables = {"type": "x", "data": {"value": 1.26, "items": None}}
    assert json.loads(BodyTemplate(source, JSON).render(variables)) == expected


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("{{ type.format(1) }}", "Call is not available"),
        ("{{ type * 9 }}", "Mul is not available"),
        ("{{ type ~ type }}", "Concat is not available"),
        ("\n{% set a = 1 %}", "line 2 of the template: Assign is not available"),
        ("{% include 'a' %}", "Include is not available"),
        ("{{ type | center(9) }}", "'center' is not available"),
        ("{{ [data, data] }}", "only literals"),
        ("{{ 1e999 }}", "too large"),
        (
            "{% for a in data %}{% for b in data %}{% endfor %}{% endfor %}",
            "must not contain a loop",
        ),
        ("{% for a in 'text' %}{% endfor %}", "must be over a field"),
        ("{% for a in data recursive %}{{ loop(a) }}{% endfor %}", "Call is not available"),
        ("{{ self }}", "unknown variable 'self'"),
        ("{{ lables }}", "did you mean 'labels'"),
        ("{{ type", "line 1 of the template"),
        ("{{ " + "(" * 3000 + "1" + ")" * 3000 + " }}", "nested too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_construct_outside_subset_is_rejected(source, expected_message):
    with pytest.raises(UserError, match=expected_message):
        BodyTemplate(source, JSON)


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("{% for item in data %}{{ data }}{% endfor %}", "exceeds 1,000,000"),
        ("{{ 1 if data > 1 }}", "the template failed"),
        ("{{ summary | unix_ms }}", "the template failed"),
        ("{ {{ data }} }", "not valid application/json"),
    ],
)
def test_render_failure_is_a_user_error(source, expected_message):
    with pytest.raises(UserError, match=expected_message):
        BodyTemplate(source, JSON).render({"data": list(range(1000))})


def test_documented_template_renders():
    presets_yaml, template_yaml = extract_examples("webhook-formats.md", "yaml")
    assert len(parse_site(presets_yaml, {"SLACK_URL": "https://chat.test/a"}).webhooks) == 2
    (webhook,) = parse_site(template_yaml, {"DESK_TOKEN": "a"}).webhooks
    variables = {"names": {"rule": "Full", "space": "Hall"}, "data": {}, "labels": {"a": "b"}}

    body = json.loads(BodyTemplate(webhook.template, JSON).render(variables))

    assert body == {"title": "Full at Hall", "urgent": False, "tags": {"a": "b"}}
