"""The pages and forms that list, add, end, resume and remove rules."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, BeforeValidator, Field

from recsys.client.methods import Action
from recsys.web.auth import WRITE_FORM_DEPENDENCIES
from recsys.web.catalogue import fetch_items
from recsys.web.context import AppContext, CurrentContext
from recsys.web.models import Text
from recsys.web.notices import Notice, Position, UndoAction
from recsys.web.pagination import PageNumber, get_page
from recsys.web.rendering import build_url, render_page

router = APIRouter()

_PAGE_SIZE = 25
_ACTION_LABELS = {"block": "Blocked", "pin": "Pinned", "boost": "Boosted", "bury": "Buried", "feature": "Featured"}
_STATE_LABELS = {"ended": "The rule has ended", "future": "The rule is stored, and has yet to start"}
_INVERSE_OPERATIONS = {"add": "remove", "end": "resume", "resume": "end"}
OptionalDate = Annotated[
    Annotated[date, Field(gt=date(1900, 1, 1), lt=date(9000, 1, 1))] | None, BeforeValidator(lambda text: text or None)
]


class FormOrigin(BaseModel):
    """The page that submitted a form: the product page of item `return_to`, or the rule list if that is empty."""

    return_to: Text = ""
    q: Text = ""
    page: PageNumber = 1
    position: Position = ""

    def build_redirect(self, operation: str, rule_id: int) -> Response:
        path = "/product" if self.return_to else "/rules"
        query = self.model_dump(include={"q", "page", "position"}, exclude_defaults=True)
        return RedirectResponse(build_url(path, id=self.return_to, **query, operation=operation, rule=rule_id), 303)


class RuleChange(FormOrigin):
    """An operation to apply (POST) or confirm (GET)."""

    operation: Literal["add", "end", "resume", "remove"] | None = None
    rule: int | None = Field(None, ge=1, lt=2**63)


class NewRule(FormOrigin):
    action: Action = "block"
    item: Text = ""
    category: Text = ""
    for_item: Text = ""
    strength: float = Field(2, allow_inf_nan=False)
    first_day: OptionalDate = None
    last_day: OptionalDate = None
    note: Text = ""


@router.get("/rules")
async def list_rules(request: Request, context: CurrentContext, params: Annotated[RuleChange, Query()]) -> Response:
    page = get_page(range((await context.fetch_one("count_rules")).rule_count), params.page, _PAGE_SIZE)
    skip = (page.number - 1) * _PAGE_SIZE
    rules = await context.fetch_rows("list_rules", item_id=None, max_count=_PAGE_SIZE, skip=skip)
    items = await fetch_items(context, get_rule_item_ids(rules))
    notice = await build_rule_notice(context, params, return_to="")
    return render_page(request, "rules", rules=rules, page=page, items=items, notice=notice)


@router.get("/rules/new")
async def show_rule_form(request: Request, context: CurrentContext, form: Annotated[NewRule, Query()]) -> Response:
    return render_page(request, "new_rule", form=form, error=None, items=await fetch_items(context, [form.item]))


@router.post("/rules/new", dependencies=WRITE_FORM_DEPENDENCIES)
async def add_rule(request: Request, context: CurrentContext, form: Annotated[NewRule, Form()]) -> Response:
    items = await fetch_items(context, [form.item, form.for_item, form.item.strip(), form.for_item.strip()])
    # Strips whitespace from pasted ids, unless an item has exactly that id.
    form.item, form.for_item = (id if id and items[id].is_known else id.strip() for id in (form.item, form.for_item))
    if error := _find_validation_error(form, items):
        return render_page(request, "new_rule", 422, form=form, error=error, items=items)
    columns: dict[str, Any] = {
        "action": form.action,
        "item_id": form.item or None,
        "category": form.category.strip() or None,
        "for_item_id": form.for_item or None,
        "strength": form.strength if form.action in ("boost", "bury") else 2,
        "starts_at": form.first_day and datetime.combine(form.first_day, time.min, UTC),
        "ends_at": form.last_day and datetime.combine(form.last_day + timedelta(days=1), time.min, UTC),
    }
    duplicate = await context.fetch_one("find_duplicate_rule", **columns)
    rule_id = duplicate.rule_id if duplicate else await context.repository.add_rule(**columns, note=form.note or None)
    return form.build_redirect("add", rule_id)


@router.post("/rules/change", dependencies=WRITE_FORM_DEPENDENCIES)
async def update_rule(context: CurrentContext, form: Annotated[RuleChange, Form()]) -> Response:
    if not (form.rule and form.operation):
        raise HTTPException(422, "The form is incomplete. Reload the page and try again.")
    if rule := await context.fetch_one("get_rule", rule_id=form.rule):
        if form.operation == "remove":
            await context.repository.remove_rule(form.rule)
        elif (form.operation, rule.state) in (("end", "active"), ("resume", "ended")):
            await context.repository.end_rule(form.rule, rule.now if form.operation == "end" else None)
    return form.build_redirect(form.operation, form.rule)


def get_rule_item_ids(rules: Iterable[Any]) -> list[str | None]:
    return [item_id for rule in rules for item_id in (rule.item_id, rule.for_item_id)]


async def build_rule_notice(context: AppContext, change: RuleChange, *, return_to: str) -> Notice | None:
    """Returns None unless `change` is still in effect. `return_to` goes in the undo form: see `FormOrigin`."""
    if not (change.operation and change.rule):
        return None
    rule = await context.fetch_one("get_rule", rule_id=change.rule)
    position = change.position or "rules-0"
    if rule is None:
        return Notice("The rule is removed.", position) if change.operation == "remove" else None
    if change.operation == "remove" or (change.operation == "end") != (rule.state == "ended"):
        return None

    if rule.problem:
        text = f"The rule is stored, but has no effect, since {rule.problem}."
    else:
        text = f"{_STATE_LABELS.get(rule.state, _ACTION_LABELS[rule.action])}: {rule.subject}"
    undo_fields = change.model_dump(include={"q", "page", "rule"})
    undo_fields.update(return_to=return_to, position=position, operation=_INVERSE_OPERATIONS[change.operation])
    return Notice(text, position, UndoAction("/rules/change", undo_fields))


def _find_validation_error(form: NewRule, items: dict[str, Any]) -> str | None:
    unknown_id = next((id for id in (form.item, form.for_item) if id and not items[id].is_known), None)
    category = form.category.strip()
    checks = [
        (bool(form.item) == bool(category), "Give a product or a category, but not both."),
        (unknown_id, f"The shop has no product “{unknown_id}”. Products shows each one's id."),
        (form.action in ("pin", "feature") and not form.item, "Only a product can be pinned or featured."),
        (form.action == "pin" and not form.for_item, "A pin needs the other product, whose page it heads."),
        (form.for_item and (category or form.action in ("boost", "bury")), "This rule takes no other product."),
        (form.for_item and form.for_item == form.item, "The two products are the same."),
        (form.action == "boost" and not 1 <= form.strength <= 10, "A boost's strength is from 1 to 10."),
        (form.action == "bury" and not 1 <= form.strength <= 1e6, "A burial's strength is from 1 to a million."),
        (form.last_day and form.last_day < (form.first_day or form.last_day), "The last day is before the first."),
        (form.last_day and form.last_day < datetime.now(UTC).date(), "The last day has passed."),
    ]
    return next((message for is_invalid, message in checks if is_invalid), None)
