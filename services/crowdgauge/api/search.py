"""Text search that ignores case and accents."""

import unicodedata
from collections.abc import Callable
from functools import cache

from crowdgauge.config import Site
from crowdgauge.store.alerts import AlertTexts


def normalize_search_text(text: str) -> str:
    characters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(character for character in characters if not unicodedata.combining(character))


def create_alert_matcher(search: str, site: Site) -> Callable[[AlertTexts], bool]:
    """Return a test of whether an alert's ids, names, actor and note contain every search word."""
    words = normalize_search_text(search).split()
    cameras = {camera.id: camera for camera in site.cameras}
    space_names = {space.id: space.name for space in site.spaces}
    rule_names = {rule.id: rule.name for rule in site.alerts}

    @cache
    def matches_search(alert: AlertTexts) -> bool:
        texts = [*alert, rule_names.get(alert.rule_id), space_names.get(alert.space_id or "")]
        if camera := cameras.get(alert.camera_id or ""):
            texts.append(camera.name)
            texts += [zone.name for zone in camera.zones if zone.id == alert.zone_id]
            texts += [line.name for line in camera.lines if line.id == alert.line_id]
        text = normalize_search_text(" ".join(filter(None, texts)))
        return all(word in text for word in words)

    return matches_search
