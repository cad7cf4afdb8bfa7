"""The form that records and undoes a customer's ratings, dismissals and gifts."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from recsys.formatting import format_count
from recsys.web.auth import WRITE_FORM_DEPENDENCIES
from recsys.web.context import AppContext, CurrentContext
from recsys.web.error_handlers import NotFoundError
from recsys.web.models import Id, Text, Timestamp
from recsys.web.notices import Notice, Position, UndoAction
from recsys.web.pagination import PageNumber
from recsys.web.rendering import build_url

router = APIRouter()

MAX_STARS = 5
SortOrder = Literal["rank", "sales", "cheapest", "dearest", "title"]


class CustomerPageParams(BaseModel):
    """The state of the customer page. Every form submits it, so that the redirect restores it."""

    id: Id
    category: Text = ""
    tag: Text = ""
    sort: SortOrder = "rank"
    list_page: PageNumber = 1
    page: PageNumber = 1
    dismissed_page: PageNumber = 1

    def to_query(self) -> dict[str, object]:
        return self.model_dump(include=set(CustomerPageParams.model_fields), exclude_defaults=True)


class Feedback(CustomerPageParams):
    """An action to apply (POST) or confirm (GET). "unrate" deletes the rating at `rated_at`, and "clear" all."""

    action: Literal["rate", "unrate", "clear", "dismiss", "undismiss", "ignore", "unignore"] | None = None
    item: Id | None = None
    stars: int | None = Field(None, ge=1, le=MAX_STARS)
    rated_at: Timestamp | None = None
    position: Position = ""


async def require_customer(context: AppContext, customer_id: str, *, may_be_empty: bool = False) -> None:
    """Raises NotFoundError if `customer_id` has no rows. With `may_be_empty`, only if it was also merged."""
    customer = await context.fetch_one("get_customer", customer_id=customer_id)
    if customer.has_rows:
        return
    if customer.merge_target:
        message = f"“{customer_id}” was merged into “{customer.merge_target}”."
        raise NotFoundError(message, build_url("/customer", id=customer.merge_target), "Open that customer")
    if not may_be_empty:
        message = f"Nothing is stored for “{customer_id}”. A new customer gets the best sellers."
        raise NotFoundError(message, build_url("/customers", q=customer_id[:3]), "Find a customer")


@router.post("/customer", dependencies=WRITE_FORM_DEPENDENCIES)
async def apply_feedback(context: CurrentContext, form: Annotated[Feedback, Form()]) -> Response:
    repository = context.repository
    # New rows are dated checked_at, so that the ingest step applies an erasure or a merge that follows this check.
    erasure = await context.fetch_one("get_erasure_state", customer_id=form.id)
    # An undo may have deleted the customer's only row.
    await require_customer(context, form.id, may_be_empty=not erasure.was_erased)
    history = await context.fetch_one("list_customer_history", customer_id=form.id, item_id=form.item)
    match form:
        case Feedback(action="rate", stars=int(stars)) if history and history.stars == stars:
            # The rating is unchanged. Offer an undo only if it is recent, as after a double click.
            is_recent = history.rated_at and datetime.now(UTC) - history.rated_at < timedelta(minutes=1)
            form.rated_at = history.rated_at if is_recent else None
        case Feedback(action="rate", item=str(item_id), stars=int(stars)):
            scale = await context.fetch_one("get_rating_scale")
            fraction, form.rated_at = (stars - 1) / (MAX_STARS - 1), erasure.checked_at
            rating = scale.rating_min * (1 - fraction) + scale.rating_max * fraction
            await repository.rate(form.id, item_id, rating, rated_at=form.rated_at)
        case Feedback(action="unrate", item=str(item_id), rated_at=datetime() as rated_at):
            await repository.undo_rating(form.id, item_id, rated_at)
        case Feedback(action="clear", item=str(item_id)):
            await repository.remove_rating(form.id, item_id)
        case Feedback(action="dismiss" | "ignore" as kind, item=str(item_id)):
            if not (history and (history.is_dismissed if kind == "dismiss" else history.is_gift)):
                await repository.record_event(form.id, item_id, kind, occurred_at=erasure.checked_at)
        case Feedback(action="undismiss" | "unignore" as action, item=str(item_id)):
            await repository.undo_event(form.id, item_id, "dismiss" if action == "undismiss" else "ignore")
        case _:
            raise HTTPException(422, "The form is incomplete. Reload the page and try again.")
    return RedirectResponse(build_url("/customer", **form.model_dump(mode="json", exclude_defaults=True)), 303)


def build_feedback_notice(feedback: Feedback, history: Any, item_name: str) -> Notice | None:
    """Returns None unless `feedback` is still in effect. `history` is the item's history row, or None."""
    stars, rated_at = (history.stars, history.rated_at) if history else (None, None)
    is_dismissed, is_gift = history and history.is_dismissed, history and history.is_gift
    restored_text = stars and f"The earlier rating of {format_count(round(stars), 'star')} counts again"
    is_in_effect, text, undo_action = {
        "rate": (
            stars == feedback.stars,
            f"Rated {format_count(feedback.stars or 0, 'star')}",
            rated_at and rated_at == feedback.rated_at and "unrate",
        ),
        "unrate": (rated_at != feedback.rated_at, restored_text or "Rating removed", None),
        "clear": (stars is None, "Rating removed", feedback.stars and "rate"),
        "dismiss": (is_dismissed, "Not interested", "undismiss"),
        "undismiss": (not is_dismissed, "No longer dismissed", "dismiss"),
        "ignore": (is_gift, "Marked as a gift", "unignore"),
        "unignore": (not is_gift, "No longer a gift", "ignore"),
    }[feedback.action or ""]
    if not is_in_effect:
        return None
    undo_fields = feedback.model_dump(mode="json", exclude_defaults=True) | {"action": undo_action}
    undo = UndoAction("/customer", undo_fields) if undo_action else None
    return Notice(f"{text}: {item_name}", feedback.position or "recommended-0", undo)
