"""Turns declared options into a command's flags."""

import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer

from ..base.options import Argument, Options, declared
from ..base.steps import Record

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def with_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Each parameter that is a group of options is replaced by the group's flags."""
    own = inspect.signature(function).parameters
    groups = {
        name: one.annotation
        for name, one in own.items()
        if inspect.isclass(one.annotation) and issubclass(one.annotation, Options)
    }

    def command(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{option: values.pop(option) for option in declared(group)})
        function(**values)

    parameters = [
        one.replace(kind=one.KEYWORD_ONLY)
        for name in own
        for one in (_flags(groups[name]) if name in groups else [own[name]])
    ]
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    vars(command)["__signature__"] = inspect.Signature(parameters)
    return command


def _flags(group: type[Options]) -> Iterator[inspect.Parameter]:
    taken = inspect.signature(group).parameters
    for name, (kind, option) in declared(group).items():
        default = option.none_means or taken[name].default
        about: Record = {"help": option.help, "metavar": option.metavar}
        if isinstance(option, Argument):
            kind = list[str] if (option.metavar or "").endswith("…") else str
            flag = typer.Argument(**about)
        elif kind is bool and not default:  # with no --no-… beside it
            flag = typer.Option(f"--{name.replace('_', '-')}", **about)
        else:
            flag = typer.Option(**about)
            if kind not in (bool, int, float, int | None, float | None):  # the engine parses it
                kind, default = str, str(default) if isinstance(default, int) else default
        yield taken[name].replace(annotation=Annotated[kind, flag], default=default)
