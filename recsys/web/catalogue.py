"""Item lookup and search for the pages."""

from collections.abc import Iterable
from typing import Any

from recsys.web.context import AppContext
from recsys.web.pagination import Page, get_page

MAX_SEARCH_RESULTS = 2000


async def fetch_items(context: AppContext, *id_groups: Iterable[str | None]) -> dict[str, Any]:
    """Maps each non-empty id in `id_groups` to its display attributes. An unknown id has `is_known` false."""
    item_ids = list({item_id for group in id_groups for item_id in group if item_id})
    return {row.item_id: row for row in await context.fetch_rows("list_items", item_ids=item_ids)}


async def search_items(context: AppContext, text: str, page_number: int, page_size: int) -> Page[str]:
    """Returns one page of the items whose id starts with `text`, or that have every word of `text`."""
    if not text.strip():
        return get_page([], 1, page_size)
    row = await context.fetch_one("search_items", text=text.strip(), max_count=MAX_SEARCH_RESULTS)
    return get_page(row.item_ids or [], page_number, page_size, is_complete=row.is_complete is not False)


def get_item_ids(rows: Iterable[Any]) -> list[str]:
    return [row.item_id for row in rows]
