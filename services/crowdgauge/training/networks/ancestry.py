"""Which data a checkpoint or a pseudo-label file derives from, directly or through other models."""

from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from crowdgauge.errors import UserError

MAX_LISTED_SOURCES = 5


@dataclass(frozen=True, slots=True)
class Ancestry:
    """The union of the sources of some weights or labels. Combine two with `|`.

    Attributes:
        cleared: The ids of the datasets and pretrained models that permit commercial use.
        research_only: The ids of the datasets that were marked `research_only`.
        is_complete: False if some ancestor recorded no ancestry.
    """

    cleared: frozenset[str] = frozenset()
    research_only: frozenset[str] = frozenset()
    is_complete: bool = True

    def __or__(self, other: "Ancestry") -> "Ancestry":
        return Ancestry(
            self.cleared | other.cleared,
            self.research_only | other.research_only,
            self.is_complete and other.is_complete,
        )

    @property
    def is_cleared(self) -> bool:
        return self.is_complete and not self.research_only

    def require_cleared(self, subject: str, remedy: str) -> None:
        """Raise `UserError`, naming `subject` and `remedy`, unless commercial use is permitted."""
        if self.is_cleared:
            return
        cause = "its ancestry is unknown"
        if ids := sorted(self.research_only):
            listed_ids = ", ".join(ids[:MAX_LISTED_SOURCES]) + ", ..." * (
                len(ids) > MAX_LISTED_SOURCES
            )
            cause = f"it derives from research_only sets ({listed_ids})"
        raise UserError(f"--commercial rejects {subject}, as {cause}: {remedy}")

    def serialize(self) -> dict[str, object]:
        """Return plain JSON values, which `parse_ancestry` reads."""
        return {
            "cleared": sorted(self.cleared),
            "research_only": sorted(self.research_only),
            "is_complete": self.is_complete,
        }


UNKNOWN_ANCESTRY = Ancestry(is_complete=False)


def parse_ancestry(stored: object) -> Ancestry:
    """Return what `serialize` stored. A missing, partial or malformed record is unknown."""
    if not isinstance(stored, dict) or stored.keys() != UNKNOWN_ANCESTRY.serialize().keys():
        return UNKNOWN_ANCESTRY
    try:
        return TypeAdapter(Ancestry).validate_python(stored)
    except ValidationError:
        return UNKNOWN_ANCESTRY
