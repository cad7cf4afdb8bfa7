"""The cart page. Its state is in the URL, so it can be shared and needs no writes. A cookie keeps the last cart."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, ValidationError

from recsys.web.catalogue import fetch_items, get_item_ids, search_items
from recsys.web.context import AppContext, CurrentContext
from recsys.web.models import Id, Text
from recsys.web.notices import Notice, Position, UndoAction
from recsys.web.pagination import PageNumber
from recsys.web.rendering import build_url, render_page

router = APIRouter()

MAX_CART_ITEMS = 50
_MAX_COOKIE_BYTES = 3900


class Cart(BaseModel):
    item: list[Id] = []
    customer: Text = ""

    def to_query(self) -> dict[str, object]:
        # "set" marks an explicitly empty cart. Without it, a URL with no items loads the cart from the cookie.
        return {"item": self.item, "customer": self.customer, "set": None if self.item else 1}

    def to_url(self, **extra_parameters: object) -> str:
        return build_url("/cart", **self.to_query(), **extra_parameters)

    def copy_with(self, item_id: str) -> Cart | None:
        """Returns None if adding `item_id` would exceed MAX_CART_ITEMS or the cookie size limit."""
        cart = Cart(item=list(dict.fromkeys([*self.item, item_id])), customer=self.customer)
        return cart if len(cart.item) <= MAX_CART_ITEMS and len(cart.to_url()) <= _MAX_COOKIE_BYTES else None

    def copy_without(self, item_id: str) -> Cart:
        return Cart(item=[other_id for other_id in self.item if other_id != item_id], customer=self.customer)


class CartPageParams(Cart):
    q: Text = ""
    page: PageNumber = 1
    changed: Id | None = None
    position: Position = ""


def read_cart_cookie(request: Request, context: AppContext) -> Cart:
    """Returns the cart in the cookie of `request`, or an empty cart if the cookie is missing or invalid."""
    fields = parse_qs(request.cookies.get(context.get_cookie_name("cart"), ""))
    with suppress(ValidationError):
        return Cart(item=fields.get("item", []), customer=fields.get("customer", [""])[0])
    return Cart()


@router.get("/cart")
async def show_cart(request: Request, context: CurrentContext, params: Annotated[CartPageParams, Query()]) -> Response:
    cart = Cart(item=list(dict.fromkeys(params.item)), customer=params.customer.strip())
    if not params.item and "set" not in request.query_params:
        stored_cart = read_cart_cookie(request, context)
        cart = Cart(item=stored_cart.item, customer=cart.customer or stored_cart.customer)
    if len(cart.item) > MAX_CART_ITEMS:
        raise HTTPException(422, f"A cart here holds at most {MAX_CART_ITEMS} items.")

    customer = await context.fetch_one("get_customer", customer_id=cart.customer) if cart.customer else None
    suggestions = await context.repository.for_cart(cart.item, cart.customer or None, n=8)
    matches = await search_items(context, params.q, params.page, page_size=6)
    seed_ids = [row.because[0] for row in suggestions if row.because]
    items = await fetch_items(context, cart.item, matches.rows, get_item_ids(suggestions), seed_ids, [params.changed])

    notice = None
    if item_id := params.changed:
        was_added = item_id in cart.item
        previous_cart = cart.copy_without(item_id) if was_added else cart.copy_with(item_id)
        undo_params = params.model_dump(include={"q", "page", "changed", "position"})
        undo = UndoAction(previous_cart.to_url(**undo_params)) if previous_cart else None
        text = f"{'Added' if was_added else 'Removed'}: {items[item_id].display_name}"
        notice = Notice(text, params.position or "cart-0", undo)
    response = render_page(
        request,
        "cart",
        cart=cart,
        params=params,
        is_customer_known=customer and customer.has_rows,
        matches=matches,
        suggestions=suggestions,
        items=items,
        notice=notice,
    )
    if len(cart.to_url()) <= _MAX_COOKIE_BYTES:
        cookie_name, query = context.get_cookie_name("cart"), cart.to_url().partition("?")[2]
        response.set_cookie(cookie_name, query, httponly=True, secure=request.url.scheme == "https")
    return response
