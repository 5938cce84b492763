"""Cursor pagination of list operations."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Annotated

from pydantic import Field

from crowdgauge.config.fields import Text
from crowdgauge.schemas.base import ResponseModel

DEFAULT_PAGE_SIZE = 100

PageSize = Annotated[int, Field(ge=1, le=1000, description="The maximum number of items per page.")]
Cursor = Annotated[Text | None, Field(description="The `next_cursor` of the previous page.")]
NumericCursor = Annotated[Cursor, Field(pattern=r"^[0-9]{1,18}$")]


class PagedResponse(ResponseModel):
    """One page of a list."""

    next_cursor: str | None
    """Null on the last page."""


def paginate_by_key[T](
    items: Iterable[T], get_key: Callable[[T], str], cursor: str | None, page_size: int
) -> tuple[list[T], str | None]:
    """Sort `items` by key, and return the page that follows `cursor` with the next cursor."""
    sorted_items = sorted(items, key=get_key)
    start_index = bisect_right(sorted_items, cursor or "", key=get_key)
    return paginate(sorted_items[start_index:], get_key, page_size)


def paginate[T](
    items: list[T], get_key: Callable[[T], object], page_size: int
) -> tuple[list[T], str | None]:
    """Return the first `page_size` items, and the next cursor if more items follow."""
    next_cursor = str(get_key(items[page_size - 1])) if len(items) > page_size else None
    return items[:page_size], next_cursor
