"""The options of every list, declared once for the repository, the CLI and the HTTP API."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal, TypedDict, get_type_hints
from uuid import UUID

Id = str | int | UUID
ListName = Literal[
    "recommend",
    "buy_again",
    "best_sellers",
    "trending",
    "for_cart",
    "similar_to",
    "bought_together",
    "bought_next",
    "alternatives",
]


@dataclass(frozen=True)
class Option:
    """The type, help text and SQL default of a list option."""

    kind: Literal["count", "flag", "number", "text", "texts"]
    help: str
    default: int | bool | None = None


class ListOptions(TypedDict, total=False):
    """The keyword arguments that every list method accepts."""

    n: Annotated[int, Option("count", "How many items.", 10)]
    skip: Annotated[int, Option("count", "Leave out this many first, for a later page.", 0)]
    category: Annotated[str | None, Option("text", "Only items in or below this category.")]
    categories: Annotated[Iterable[str] | None, Option("texts", "Only items in any of these categories.")]
    tag: Annotated[str | None, Option("text", "Only items with this tag.")]
    tags: Annotated[Iterable[str] | None, Option("texts", "Only items with all of these tags.")]
    min_price: Annotated[float | Decimal | None, Option("number", "Only items from this price.")]
    max_price: Annotated[float | Decimal | None, Option("number", "Only items up to this price.")]
    max_per_category: Annotated[int | None, Option("count", "At most this many items of one category.")]
    among: Annotated[Iterable[Id] | None, Option("texts", "Only these items, such as one store's stock.")]
    exclude: Annotated[Iterable[Id] | None, Option("texts", "Leave these items out.")]
    include_owned: Annotated[bool, Option("flag", "Allow what the customer has.", False)]
    fallback: Annotated[bool, Option("flag", "Fill a short list from the next best source.", True)]
    placement: Annotated[str | None, Option("text", "Where it is shown. An experiment there picks the method.")]


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(ListOptions, include_extras=True).items()
}
