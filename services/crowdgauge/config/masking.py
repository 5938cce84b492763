"""Masks the parts of an address's path that may be secrets."""

import re

MASK = "***"

# Words and then a number, as in `MediaInput`, `ISAPI` or `ch01`, in under 16 characters. A random
# token rarely matches.
_WORDS_PATTERN = r"[A-Z]?[a-z]{2,15}(?:[A-Z][a-z]{2,15}){0,2}|[A-Z]{2,5}|[A-Za-z]?"
_NAME_PATTERN = re.compile(rf"(?!.{{16}})(?:[hH]26[45])?(?:{_WORDS_PATTERN})[0-9]{{0,4}}|m3u8")
_CHANNEL_PATTERN = re.compile(r"(?:(?:channel|subtype)=[0-9]{1,3}(?:&|$))*")


def mask_path(path: str) -> str:
    """Return `path` and its query, with `MASK` in place of each possible secret."""
    # Cameras accept secrets in the query, and some as name=value in the path, under many names.
    prefix, *remainder = re.split(r"([?=@;])", path, maxsplit=1)
    masked_prefix = "/".join(
        segment if _is_stream_name(segment) else MASK for segment in prefix.split("/")
    )
    if not remainder:
        return masked_prefix
    separator, suffix = remainder
    channel_query = (
        match[0] if separator == "?" and (match := _CHANNEL_PATTERN.match(suffix)) else ""
    )
    return f"{masked_prefix}{separator}{channel_query}{'' if channel_query == suffix else MASK}"


def _is_stream_name(segment: str) -> bool:
    return all(map(_NAME_PATTERN.fullmatch, re.split("[-_.]", segment)))
