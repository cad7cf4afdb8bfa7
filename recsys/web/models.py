"""Request and response models. The names of the body models are schema names in the OpenAPI document."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from recsys.client.list_options import OPTIONS, ListName, Option
from recsys.client.methods import EventKind

MAX_ROWS = 10_000
MAX_IDS = 1000

# PostgreSQL's text type rejects NUL characters.
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
Id = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Number = Annotated[float, Field(ge=-1e15, le=1e15)]
ListLength = Annotated[int, Field(ge=0, le=1000)]
# Floats are rejected, because a large one loses precision and would match a different id.
JsonId = Id | Annotated[int, Field(strict=True)]


def _reject_number(value: object) -> object:
    """Pydantic would read a number, even in a string, as seconds since 1970."""
    if isinstance(value, int | float) or (
        isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", value)
    ):
        raise ValueError("must be a time with an offset, such as 2027-01-05T09:30:00Z, not a number")
    return value


Timestamp = Annotated[AwareDatetime, BeforeValidator(_reject_number)]


class StrictModel(BaseModel):
    """Rejects unknown fields, so that a misspelt filter or column is an error."""

    model_config = ConfigDict(extra="forbid")


_OPTION_TYPES: dict[str, Any] = {"count": ListLength, "flag": bool, "number": Number, "text": Text, "texts": Ids}


def _build_field(option: Option) -> Any:
    annotation = _OPTION_TYPES[option.kind] | None if option.default is None else _OPTION_TYPES[option.kind]
    hint = " Repeat the parameter for each value." if option.kind == "texts" else ""
    return annotation, Field(option.default, description=option.help + hint)


if TYPE_CHECKING:
    ListQuery = StrictModel
else:
    _fields = {name: _build_field(option) for name, option in OPTIONS.items()}
    ListQuery = create_model("ListQuery", __base__=StrictModel, **_fields)


class OptionalCustomerQuery(ListQuery):
    customer_id: Id | None = Field(None, description="Excludes the items that this customer owns or dismissed.")


class CustomerQuery(ListQuery):
    customer_id: Id


class RecommendQuery(ListQuery):
    customer_id: Id | None = Field(None, description="An unknown or omitted id gets the fallback list.")
    method: Literal["item_to_item", "untuned", "user_based", "cluster", "search", "popular", "all_time"] = (
        "item_to_item"
    )


class ItemQuery(OptionalCustomerQuery):
    item_id: Id


class CartQuery(ListQuery):
    item_ids: Ids = Field([], description="Repeat the parameter for each item in the cart.")
    customer_id: Id | None = None


class CampaignQuery(ListQuery):
    customer_ids: Annotated[Ids, Field(max_length=100)]
    list: ListName = "recommend"


class PageQuery(OptionalCustomerQuery):
    lists: Annotated[list[ListName], Field(max_length=9, description="Repeat the parameter for each list, in order.")]
    item_ids: Ids | None = Field(None, description="The item shown on the page, or the items in the cart.")


class Purchase(StrictModel):
    item_id: JsonId
    customer_id: JsonId | None = Field(None, description="Omit for a guest.")
    order_id: JsonId | None = None
    quantity: Number = Field(1, description="Negative for a return.")
    purchased_at: Timestamp | None = Field(None, description="Defaults to the current time.")
    source: Id | None = None
    amount: Number | None = Field(None, description="The revenue of the order line.")
    currency: Annotated[str, Field(pattern=r"^[A-Za-z]{3}$")] | None = Field(None, description="An ISO 4217 code.")


class Rating(StrictModel):
    customer_id: JsonId
    item_id: JsonId
    rating: Number
    rated_at: Timestamp | None = None


class Event(StrictModel):
    customer_id: JsonId
    item_id: JsonId
    kind: EventKind
    occurred_at: Timestamp | None = None


class Item(StrictModel):
    """An omitted field keeps its stored value, and null clears it."""

    item_id: JsonId
    title: Text | None = None
    category: Text | None = None
    tags: Annotated[list[Text], Field(max_length=500)] | None = None
    other_categories: list[Text] | None = None
    creator: Text | None = None
    group_id: JsonId | None = None
    price: Number | None = None
    available: bool | None = None
    url: Text | None = None
    image_url: Text | None = None
    is_charge: bool | None = None


class Impression(StrictModel):
    customer_id: JsonId | None = Field(None, description="A customer id, or a visitor's cookie.")
    placement: Id
    item_ids: Annotated[list[JsonId], Field(max_length=MAX_IDS, description="The items shown. May be empty.")]
    shown_at: Timestamp | None = None


class Click(StrictModel):
    impression_id: Annotated[int, Field(ge=0, lt=2**63)]
    item_id: JsonId
    clicked_at: Timestamp | None = None


class Log[Row](StrictModel):
    batch_id: JsonId | None = Field(None, description="The idempotency key. Reuse it on a retry. Clicks need none.")
    rows: list[Row] = Field(max_length=MAX_ROWS)


class Batch[Row](StrictModel):
    batch_id: JsonId = Field(description="The idempotency key, such as the order number. Reuse it on a retry.")
    rows: list[Row] = Field(max_length=MAX_ROWS)


class Receipt(BaseModel):
    stored: int = Field(description="The rows accepted, including duplicates and erased rows, which are skipped.")
    already_stored: bool = Field(description="True for a retry, which stores nothing.")


class Order(StrictModel):
    order_id: JsonId
    source: Id | None = None
    customer_id: JsonId | Literal[""] | None = Field(
        None, description="Needed only if several customers have an order with this id. Empty for a guest."
    )


class Return(Order):
    item_id: JsonId
    quantity: Number | None = Field(None, description="Defaults to all unreturned units.")
    returned_at: Timestamp | None = None
    batch_id: JsonId | None = Field(None, description="The idempotency key. Reuse it on a retry.")


class Merge(StrictModel):
    from_id: JsonId
    into_id: JsonId


class Erasure(StrictModel):
    customer_id: JsonId


# Generated clients depend on the schema name "Refusal".
ErrorResponse = create_model("Refusal", detail=str)
