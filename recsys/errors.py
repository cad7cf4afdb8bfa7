"""The package's exceptions. Each message names the cause and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager


class RecsysError(Exception):
    """The base class of errors that the user can fix."""


class SchemaError(RecsysError):
    """The database has no recsys schema, or one of another revision."""


class InvalidArgumentError(RecsysError, ValueError):
    """A method received an invalid value. The message names the argument."""


class NothingToDoError(RecsysError):
    """No build was started: the server is a standby, the model is up to date, or another build is running."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Translates ModuleNotFoundError into a RecsysError that names `extra`. Also works as a decorator.

    A lazy import fails at its first use. To fail before long work, resolve it early in the block: `_ = name`.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise RecsysError(
            f"This needs {error.name}, an extra. In the checkout, run: pip install '.[{extra}]'"
        ) from None
