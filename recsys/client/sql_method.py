"""Derives a SQL call from the signature of a repository method."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, is_dataclass
from functools import lru_cache, partial
from inspect import signature
from typing import TYPE_CHECKING, Any, Concatenate, get_args, overload

from recsys.client.arguments import OPTION_TYPES, check_keywords, get_argument_type
from recsys.resources import load_queries
from recsys.results import build_from_row

if TYPE_CHECKING:
    from recsys.client.repository import AsyncRepository, Repository

query = load_queries(__file__)

type Rows = Sequence[Any]
"""Each row has its columns as attributes."""
type Reader = Callable[[dict[str, Any], Rows], Any]
"""Builds a method's return value from the statement's parameters and rows."""


@dataclass(frozen=True)
class Call[T]:
    """A `statement` with its `parameters`, and the function that converts its rows into the return value."""

    statement: str
    parameters: dict[str, Any]
    read: Callable[[Rows], T]


class SqlMethod[**P, T]:
    """A method declaration, from which repository.py generates a sync and an async method. See `declare_method`."""

    def __init__(self, declaration: Callable[..., T], query_name: str | None, reader: Reader | None) -> None:
        self.declaration, self.query_name = declaration, query_name
        method_signature = signature(declaration)
        _self, *parameters = method_signature.parameters.values()
        named = [param for param in parameters if param.kind != param.VAR_KEYWORD]
        self.argument_types = {param.name: get_argument_type(param.name, param.annotation) for param in named}
        if named != parameters:
            self.argument_types |= OPTION_TYPES
        self._defaults = {param.name: param.default for param in named if param.default is not param.empty}
        self._reader = reader or _create_reader(method_signature.return_annotation)
        self._get_statement = lru_cache(self._build_statement)

    def build_call(self, *args: P.args, **kwargs: P.kwargs) -> Call[T]:
        """Validates and converts the arguments of one invocation."""
        self.declaration(None, *args, **kwargs)  # The body is empty, so this only raises TypeError for a bad call.
        check_keywords(self.declaration.__name__, kwargs, self.argument_types)
        arguments = self._defaults | dict(zip(self.argument_types, args, strict=False)) | kwargs
        parameters = {name: self.argument_types[name].convert(name, value) for name, value in arguments.items()}
        if self.query_name:
            statement = query(self.query_name)
        else:
            # An optional argument that is None is omitted, so that the SQL function's default applies.
            omitted = {name for name, default in self._defaults.items() if default is None and parameters[name] is None}
            statement = self._get_statement(*(name for name in parameters if name not in omitted))
        return Call(statement, parameters, partial(self._reader, parameters))

    def _build_statement(self, *names: str) -> str:
        arguments = ", ".join(f"{name} => %({name})s{self.argument_types[name].cast}" for name in names)
        return f"SELECT * FROM recsys.{self.declaration.__name__}({arguments}) AS result"

    if TYPE_CHECKING:  # The types of the generated methods.

        @overload
        def __get__(self, instance: Repository, owner: Any) -> Callable[P, T]: ...
        @overload
        def __get__(self, instance: AsyncRepository, owner: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
        @overload
        def __get__(self, instance: None, owner: type[Repository]) -> Callable[Concatenate[Repository, P], T]: ...
        @overload
        def __get__(
            self, instance: None, owner: type[AsyncRepository]
        ) -> Callable[Concatenate[AsyncRepository, P], Coroutine[Any, Any, T]]: ...
        def __get__(self, instance: Any, owner: Any) -> Any: ...


def declare_method[**P, T](
    query_name: str | None = None, *, reader: Reader | None = None
) -> Callable[[Callable[Concatenate[Any, P], T]], SqlMethod[P, T]]:
    """Declares a method that calls the SQL function of the same name, or else `query_name` in queries.sql.

    The parameter annotations select the argument checks, and `**options` stands for ListOptions.
    The return annotation selects how the rows are read, unless `reader` is given.
    """
    return lambda declaration: SqlMethod(declaration, query_name, reader)


def _create_reader(return_type: Any) -> Reader:
    if return_type is None:
        return lambda _, rows: None
    match get_args(return_type):
        case [type() as row_class] if is_dataclass(row_class):
            return lambda _, rows: [build_from_row(row_class, row) for row in rows]
    return lambda _, rows: rows[0].result
