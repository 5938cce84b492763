"""Maps a dataset's classes to head, body or ignore."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from crowdgauge.errors import UserError

HEAD, BODY, IGNORE = "head", "body", "ignore"
ClassMapping = Mapping[str, str] | None

_COMMON_CLASS_NAMES = {
    **dict.fromkeys(("head", "heads"), HEAD),
    **dict.fromkeys(("person", "persons", "people", "pedestrian", "human", "body"), BODY),
    **dict.fromkeys(("ignore", "ignored", "crowd"), IGNORE),
}


def resolve_classes(
    classes: ClassMapping,
    dataset_classes: Iterable[tuple[str, str]],
    source: Path,
    default: Mapping[str, str] = _COMMON_CLASS_NAMES,
) -> dict[str, str]:
    """Map each class key used in a dataset's labels to `head`, `body` or `ignore`.

    Args:
        classes: The user's mapping, by key or name, case-insensitive. If None, `default` applies.
        dataset_classes: The (key, name) of each class in the dataset.
        source: The path to name in error messages.
    """
    names = dict(dataset_classes)
    mapping = {str(name).strip().lower(): kind for name, kind in (classes or default).items()}
    for name, kind in mapping.items():
        if kind not in (HEAD, BODY, IGNORE):
            raise UserError(f"class {name!r} is mapped to {kind!r}: use head, body or ignore")
    kinds = {
        key: mapped_kind
        for key, name in names.items()
        if (mapped_kind := mapping.get(name.strip().lower()) or mapping.get(key.lower()))
    }
    class_list = ", ".join(list(names.values())[:20]) or "none"
    # A misspelled class would otherwise label every image as empty.
    missing_kinds = {HEAD, BODY} & set(mapping.values()) - set(kinds.values()) if classes else set()
    if missing_kinds:
        requested_names = ", ".join(
            repr(name) for name, kind in mapping.items() if kind in missing_kinds
        )
        raise UserError(f"{source} has no class {requested_names}; its classes are: {class_list}")
    if not {HEAD, BODY} & set(kinds.values()):
        raise UserError(f"{source}: map one of its classes to head or body; they are: {class_list}")
    return kinds
