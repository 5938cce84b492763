"""Exposes the options of `app.options` as typer flags and `CROWDGAUGE_*` variables."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Annotated, Any, get_args

import typer

from crowdgauge.app.options import Option

Sources = Annotated[
    list[str] | None,
    typer.Argument(metavar="SOURCE", help="An rtsp:// address, a file to loop, or `webcam`."),
]


def expand_options(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that typer sees a flag for each parameter with `Option` metadata.

    A dataclass parameter becomes one flag per field, and `command` receives an instance.
    """
    parameters = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(parameter.annotation).parameters
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }

    @functools.wraps(command)
    def invoke_command(**arguments: Any) -> None:
        for name, fields in groups.items():
            field_values = {field_name: arguments.pop(field_name) for field_name in fields}
            arguments[name] = parameters[name].annotation(**field_values)
        command(**arguments)

    flat_parameters = [parameter for name, parameter in parameters.items() if name not in groups]
    flat_parameters += [parameter for fields in groups.values() for parameter in fields.values()]
    flags = [_convert_to_flag(parameter) for parameter in flat_parameters]
    invoke_command.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    invoke_command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return invoke_command


def _convert_to_flag(parameter: inspect.Parameter) -> inspect.Parameter:
    match get_args(parameter.annotation):
        case (value_type, Option() as option):
            flag = typer.Option(
                f"--{parameter.name.replace('_', '-')}",
                envvar=f"CROWDGAUGE_{parameter.name.upper()}",
                help=option.description,
                min=option.minimum,
                max=option.maximum,
                case_sensitive=option.is_case_sensitive,
            )
            return parameter.replace(annotation=Annotated[value_type, flag])
    return parameter
