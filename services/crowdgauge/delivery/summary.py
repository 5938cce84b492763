"""Describes a message in one line of plain text, for people."""

from collections.abc import Mapping
from typing import Any


def summarize_message(message: Mapping[str, Any]) -> str:
    """`message` is the parsed JSON of an event or a notice, with its `names`."""
    names, data = message["names"], message["data"]
    location = ", ".join(filter(None, map(names.get, ("site", "space", "camera", "zone", "line"))))
    match message["type"].split("."):
        case ["alert", "acknowledged"]:
            text = f"alert {names.get('rule') or data['rule']} was acknowledged by {data['by']}"
        case ["alert", state]:
            text = f"{data['severity']} alert {names.get('rule') or data['rule']} {state}"
            text += f" ({measurement})" if (measurement := _describe_measurement(data)) else ""
        case ["camera", "status"]:
            text = f"the camera is {data['status']}"
            text += f" ({data['cause']})" if data.get("cause") else ""
        case ["line", "crossed"]:
            text = f"a person crossed {data['direction']}"
        case ["site", "resumed"]:
            text = f"the site was down from {data['down_at']} to {data['resumed_at']}"
        case ["events", "expired"]:
            text = f"{data['events']} events expired before they were delivered"
        case _:
            text = message["type"].replace(".", " ").replace("_", " ")
    return f"{location}: {text}"


def _describe_measurement(data: Mapping[str, Any]) -> str:
    if data.get("occupancy") is not None:
        return f"{data['occupancy']} people, capacity {data['capacity']}"
    if data.get("detail") or data.get("value") is None:
        return str(data.get("detail", ""))
    return f"{data['kind'].replace('_', ' ')} {round(data['value'], 2):g}"
