"""Prints the public names of the imported warpfit package, and its command's and plugin's flags."""

import argparse
import importlib
import inspect
import pkgutil
import runpy
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from unittest import mock

warpfit: Any = importlib.import_module("warpfit")

#: Special methods that callers use through an operator or a built-in.
PROTOCOLS = {"__bool__", "__call__", "__enter__", "__eq__", "__getitem__", "__iter__", "__len__"}

#: Instances of the classes that set attributes in `__init__`.
INSTANCES = [
    warpfit.FakeTensor("float16", 4),
    warpfit.Refused(warpfit.check("h100", block=2048)),
]


def parameters(path: str, function: Any) -> Iterator[str]:
    # Callers name every required parameter, so a new one breaks them: see change.rs.
    yield f"closed {path}"
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path}({'*' if each.kind is each.VAR_POSITIONAL else '**'})"
            continue
        name = f"argument {at}" if each.kind is each.POSITIONAL_ONLY else each.name
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{path}({name} at {at})"
        if each.default is each.empty:
            yield f"{path}({name}) // part of {path}"
        else:
            yield f"{path}({name}={each.default!r})"


def members(path: str, cls: type) -> Iterator[str]:
    for base in cls.__mro__[1:-1]:
        if not base.__name__.startswith("_"):
            yield f"{path} is a {base.__name__}"
    # What Python's own classes bring differs between its releases.
    owners = [base for base in cls.__mro__ if base.__module__ != "builtins" or base is cls]
    names = {name for owner in owners for name in vars(owner)}
    names.update(getattr(cls, "__dataclass_fields__", ()))
    names.update(name for each in INSTANCES if type(each) is cls for name in vars(each))
    for name in names:
        if name in PROTOCOLS:
            yield f"{path}.{name}"
        elif not name.startswith("_"):
            member = getattr(cls, name, None)
            yield from describe(f"{path}.{name}", member if inspect.isroutine(member) else None)


def describe(path: str, thing: Any) -> Iterator[str]:
    yield path
    if inspect.isclass(thing):
        yield from members(path, thing)
        # A built-in constructor, such as an exception's, has no signature of ours.
        if inspect.isfunction(thing.__init__):
            yield from parameters(path, thing)
    elif inspect.isroutine(thing):
        yield from parameters(path, thing)


def names() -> Iterator[str]:
    inner = [found.name for found in pkgutil.iter_modules(warpfit.__path__)]
    for path in ["warpfit", *(f"warpfit.{name}" for name in inner if not name.startswith("_"))]:
        module = importlib.import_module(path)
        for name in [*module.__all__, *{"__version__"} & set(vars(module))]:
            yield from describe(f"{path}.{name}", getattr(module, name))


def flags(command: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    yield command
    for action in parser._actions:
        for flag in action.option_strings:
            yield f"{command} {flag}{'' if action.nargs == 0 else ' VALUE'}"
        if isinstance(action.choices, dict):
            for name, inner in action.choices.items():
                yield from flags(f"{command} {name}", inner)


def main_parser() -> argparse.ArgumentParser:
    """Starts the module as far as its parser, whatever the code calls that."""
    stop = mock.patch.object(
        argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
    )
    with stop as parse, suppress(SystemExit):
        runpy.run_module("warpfit", run_name="__main__")
    parser: argparse.ArgumentParser = parse.call_args.args[0]
    return parser


def plugin_flags() -> Iterator[str]:
    """The plugin needs no more of pytest than a parser, until a test runs."""
    parser = mock.Mock()
    with mock.patch.dict(sys.modules, pytest=mock.Mock()):
        importlib.import_module("warpfit._pytest").pytest_addoption(parser)
    for call in parser.getgroup().addoption.call_args_list:
        yield f"pytest {call.args[0]} VALUE"


print(*names(), *flags("python -m warpfit", main_parser()), *plugin_flags(), sep="\n")
