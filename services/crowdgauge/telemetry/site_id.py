"""The id of the site that this process serves, which labels its metrics, spans and log lines."""

_site_id: str | None = None


def set_site_id(site_id: str | None) -> None:
    global _site_id
    _site_id = site_id


def get_site_id() -> str | None:
    """Return None until the site file or the stored configuration has been read."""
    return _site_id
