import asyncio
from itertools import count
from types import SimpleNamespace

import pytest

from crowdgauge.api import refreshing_cache


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 1, 1]),
        ({"refresh_in_background": False}, [1, 1, 2]),
        ({"is_blocking": False}, [1, 1, 2]),
    ],
)
def test_stale_value_is_served_only_during_background_refresh(options, expected, monkeypatch):
    cache = refreshing_cache.RefreshingCache(count(1).__next__, 1, **options)

    async def get_value_at(now):
        monkeypatch.setattr(refreshing_cache, "time", SimpleNamespace(monotonic=lambda: now))
        return await cache.get_value()

    async def collect_values():
        return [await get_value_at(now) for now in (0, 0.5, 1.5)]

    assert asyncio.run(collect_values()) == expected
