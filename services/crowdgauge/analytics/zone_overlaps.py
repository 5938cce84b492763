"""Counts each person once in a set of one camera's zones, which may overlap."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

from crowdgauge.analytics.results import Counts


@dataclass(frozen=True, slots=True)
class ZoneOverlap:
    """`count` people are in all of `zones`, which are two or more, and in no other."""

    zones: list[str]
    count: int


class ZoneCounts(NamedTuple):
    """The people in one camera's zones. `counts` is by zone id."""

    counts: Mapping[str, int]
    overlaps: Sequence[ZoneOverlap] = ()

    @classmethod
    def from_counts(cls, counts: Counts) -> Self:
        zone_counts = {zone_id: zone.count for zone_id, zone in counts.zones.items()}
        if len(zone_counts) < 2 or (is_inside := counts.zone_membership) is None:
            return cls(zone_counts)
        groups = Counter(map(tuple, is_inside[:, is_inside.sum(axis=0) > 1].T.tolist()))
        overlaps = [
            ZoneOverlap(list(compress(zone_counts, flags)), count)
            for flags, count in groups.items()
        ]
        return cls(zone_counts, overlaps)

    def count_people(self, zone_ids: Collection[str]) -> int | None:
        """Return how many people are in any of `zone_ids`, or None if one of them is unknown."""
        if not all(zone_id in self.counts for zone_id in zone_ids):
            return None
        duplicate_count = sum(
            overlap.count * max(sum(zone_id in zone_ids for zone_id in overlap.zones) - 1, 0)
            for overlap in self.overlaps
        )
        return sum(self.counts[zone_id] for zone_id in zone_ids) - duplicate_count
