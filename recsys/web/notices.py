"""Confirmation messages. Each is rendered at its action's position and takes the focus, to keep the scroll position."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

# A section of the page and a row index in it, such as "purchases-3".
Position = Annotated[str, Field(pattern=r"^([a-z_]{1,20}-[0-9]{1,3})?$")]


@dataclass(frozen=True)
class UndoAction:
    url: str
    form_fields: dict[str, object] | None = None  # None renders a link instead of a form.


@dataclass(frozen=True)
class Notice:
    """A URL can be reopened later, so routes create a notice only if it still matches the stored state."""

    text: str
    position: str
    undo: UndoAction | None = None

    @property
    def section(self) -> str:
        return self.position.partition("-")[0]

    @property
    def row_index(self) -> int:
        return int(self.position.partition("-")[2] or 0)
