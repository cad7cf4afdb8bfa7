"""The options that every list command shares."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from recsys.client.list_options import OPTIONS, Option

_PYTHON_TYPES: dict[str, Any] = {"count": int, "flag": bool, "number": float, "text": str, "texts": list[str]}


def _build_parameter(name: str, option: Option) -> Parameter:
    flag = "--" + name.replace("_", "-")
    flags = ["-n", flag] if name == "n" else [f"{flag}/--no-{flag[2:]}"] if option.default is True else [flag]
    cli_option = typer.Option(*flags, help=option.help + " Can be repeated." * (option.kind == "texts"))
    type_ = _PYTHON_TYPES[option.kind] | None if option.default is None else _PYTHON_TYPES[option.kind]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option.default, annotation=Annotated[type_, cli_option])


def add_list_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds a flag for each of OPTIONS to `command`, which receives their values in its parameter `options`."""
    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for parameter in signature(command).parameters.values()
        if parameter.name != "options"
    ]
    parameters += [_build_parameter(name, option) for name, option in OPTIONS.items()]

    def run_command(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in OPTIONS}
        command(**arguments, options=options)

    run_command.__name__, run_command.__doc__ = command.__name__, command.__doc__
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(run_command)["__signature__"] = signature(command).replace(parameters=parameters)
    return run_command
