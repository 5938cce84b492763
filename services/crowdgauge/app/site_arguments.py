"""Parses the site arguments of `run`: a site file, command-line sources, or both."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from crowdgauge.config import Camera, Site, Source, load_site, validate_model
from crowdgauge.errors import UserError

_BARE_IPV4_PATTERN = re.compile(r"\d+(\.\d+){3}($|[:/])")


@dataclass(frozen=True, slots=True)
class SiteArguments:
    """The `--config` and SOURCE arguments.

    Attributes:
        site: The site file, or None without `--config`.
        sources: The sources that add cameras to those of `site`.
    """

    site: Site | None
    sources: Sequence[Source] = ()


def parse_site_arguments(config_path: Path | None, source_texts: Sequence[str]) -> SiteArguments:
    """A single source replaces that of a site file's only camera. Otherwise each adds a camera."""
    site = load_site(config_path) if config_path else None
    sources = [Source.parse(text).resolve_path(Path.cwd()) for text in source_texts]
    for source in sources:
        if source.kind == "file" and source.path.lower().endswith((".yaml", ".yml")):
            raise UserError(f"{source.path} is a site file: give it after --config")
    missing_paths = [
        source.path
        for source in sources
        if source.kind == "file" and not Path(source.path).exists()
    ]
    if missing_paths and len(missing_paths) == len(sources):
        if _BARE_IPV4_PATTERN.match(source_texts[0]):
            raise UserError("a camera's address needs its scheme, such as rtsp://")
        raise UserError(f"{missing_paths[0]}: no such file")
    if site and len(site.cameras) == len(sources) == 1:
        camera = site.cameras[0].model_copy(update={"source": sources[0]})
        return SiteArguments(site.model_copy(update={"cameras": (camera,)}))
    return SiteArguments(site, sources)


def assign_camera_ids(
    sources: Sequence[Source], known_sources: Mapping[str, Source], reserved_ids: Collection[str]
) -> list[Camera]:
    """Return one camera per source, with the id under which the source is known, or a new id.

    Args:
        known_sources: By camera id.
        reserved_ids: Not available to a new source.
    """
    camera_ids: dict[int, str] = {}
    # A masked entry could not be decrypted, so it may equal several different sources.
    has_masked = any(source.is_masked for source in [*sources, *known_sources.values()])
    key_functions: list[Callable[[Source], Hashable]] = [Source.format_unmasked, _strip_credentials]
    for get_key in key_functions + [str] * has_masked:
        indices_by_key, candidate_ids = defaultdict(list), defaultdict(list)
        for index, source in enumerate(sources):
            if index not in camera_ids:
                indices_by_key[get_key(source)].append(index)
        for camera_id, source in sorted(known_sources.items()):
            if camera_id not in camera_ids.values():
                candidate_ids[get_key(source)].append(camera_id)
        for key, source_indices in indices_by_key.items():
            # Identical sources are interchangeable. Any other match must be unambiguous.
            if (
                get_key is Source.format_unmasked
                or len(source_indices) == len(candidate_ids[key]) == 1
            ):
                camera_ids.update(zip(source_indices, candidate_ids[key], strict=False))
    for index, source in enumerate(sources):
        if index not in camera_ids:
            camera_ids[index] = _find_unused_id(
                _derive_camera_id(source), {*reserved_ids, *known_sources, *camera_ids.values()}
            )
    return [
        validate_model(Camera, {"id": camera_ids[index], "source": source})
        for index, source in enumerate(sources)
    ]


def parse_recording_path(text: str, error_message: str) -> Path:
    """Return `text` as a path, or raise `error_message` if it is a live source.

    The error does not quote `text`, which may contain a password.
    """
    if not os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        with suppress(UserError):
            if Source.parse(text).kind in ("file", "demo"):
                return Path(text)
        raise UserError(error_message)
    return Path(text)


def _strip_credentials(source: Source) -> Source:
    return replace(source, user="", password=None, host=source.host.lower())


def _derive_camera_id(source: Source) -> str:
    # A stream's path is not used, since it may contain a token.
    name = Path(source.path).stem if source.kind == "file" else source.host or str(source)
    return re.sub(r"[^\w.]+", "-", name)[:56].strip("-.") or "camera"


def _find_unused_id(name: str, used_ids: Collection[str]) -> str:
    numbered_ids = (f"{name}-{number}" for number in itertools.count(2))
    return next(
        camera_id
        for camera_id in itertools.chain([name], numbered_ids)
        if camera_id not in used_ids
    )
