"""Finds, in the program's source, the kernels and launches that a run did not reach."""

from __future__ import annotations

import ast
import os
import re
import sys
import tokenize
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_OURS = Path(__file__).resolve().parents[1]


class Kernel(NamedTuple):
    name: str
    module: str
    file: str
    #: That of its first decorator.
    line: int


class Reach(NamedTuple):
    """What a run did."""

    defined: list[Kernel]
    launched: list[Kernel]
    #: The line of each launch, and of those whose warps were too many.
    sites: list[str]
    too_wide: list[str]


def unreached(
    project: str, reach: Reach, ignores: Callable[[str], bool], is_too_wide: Callable[[int], bool]
) -> dict[str, list[dict[str, str]]]:
    """The report's `never_launched` and `not_reached`, for a run in the folder `project`."""
    defined, launched, reached = reach.defined, reach.launched, _places(reach.sites)
    callers = {file for file, _ in reached}
    trees = dict(_parsed(_files(Path(project).resolve(), defined, launched, callers)))
    at_run_time = {(_real(kernel.file), kernel.line) for kernel in defined}
    functions = [
        (file, node)
        for file, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        and (_is_jit(node) or (file, _first_line(node)) in at_run_time)
    ]
    names = {node.name for _, node in functions}
    launches = [(file, *own) for file, tree in trees.items() for own in _launches(tree, names)]

    # A function that kernels call, or that returns a value, is no kernel of its own.
    helpers = {_name(inner) for _, node in functions for inner in ast.walk(node)}
    helpers -= {name for _, name, _ in launches}
    done = {(_real(kernel.file), kernel.line) for kernel in launched}
    never = [
        {"name": node.name, "site": f"{file}:{node.lineno}"}
        for file, node in functions
        if (file, _first_line(node)) not in done
        and not (node.name in helpers or _returns_a_value(node) or ignores(node.name))
    ]
    ran = {kernel.name for kernel in launched}

    def urgency(launch: tuple[str, str, ast.Call]) -> tuple[object, ...]:
        """Those that would fail come first, and then those that are easily taken for checked."""
        file, name, call = launch
        warps = (own.value for own in call.keywords if own.arg == "num_warps")
        would_fail = any(_is_number(own, is_too_wide) for own in warps)
        return not would_fail, name not in ran, file, call.lineno

    missed = [
        {"name": name, "site": f"{file}:{call.lineno}"}
        for file, name, call in sorted(launches, key=urgency)
        if not ignores(name) and not any((file, line) in reached for line in _lines(call))
    ]
    wide = _untaken_widths(trees, _places(reach.too_wide), is_too_wide)
    return {"never_launched": never, "not_reached": [*wide, *missed]}


def _untaken_widths(
    trees: dict[str, ast.Module], failing: set[tuple[str, int]], is_too_wide: Callable[[int], bool]
) -> Iterator[dict[str, str]]:
    """Each `num_warps = 32` that no failing launch accounts for: it waits for a larger size."""
    functions = [
        (file, node)
        for file, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]
    taken = {
        name
        for file, function in functions
        if any((file, line) in failing for line in _lines(function))
        for name in [function.name, *map(_name, ast.walk(function))]
    }
    for file, function in functions:
        for node in ast.walk(function) if function.name not in taken else ():
            if isinstance(node, ast.Assign) and _is_number(node.value, is_too_wide):
                if "num_warps" in (_name(node.targets[0]) or "").lower():
                    yield {"name": ast.unparse(node), "site": f"{file}:{node.lineno}"}


def _is_number(node: ast.expr, test: Callable[[int], bool]) -> bool:
    value = node.value if isinstance(node, ast.Constant) else None
    return type(value) is int and 0 < value < 2**16 and test(value)


def _places(sites: list[str]) -> set[tuple[str, int]]:
    return {(_real(file), int(line)) for file, _, line in (own.rpartition(":") for own in sites)}


def _lines(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _real(file: str) -> str:
    return os.path.realpath(file)


def _files(
    project: Path, defined: list[Kernel], launched: list[Kernel], callers: set[str]
) -> Iterator[str]:
    """Those that were imported, and each whole package that is the program's or launched."""

    def is_programs(file: str) -> bool:
        path = Path(_real(file))
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        return path.is_relative_to(project) and not (is_installed or path.is_relative_to(_OURS))

    modules = [getattr(own, "__dict__", {}).get("__file__") for own in list(sys.modules.values())]
    yield from (own for own in modules if isinstance(own, str) and is_programs(own))
    yield from [*callers, *(kernel.file for kernel in defined)]
    packages = {_package(own) for own in defined if own in launched or is_programs(own.file)}
    for package in filter(None, packages):
        yield from map(str, package.rglob("*.py"))


def _package(kernel: Kernel) -> Path | None:
    path, top = Path(kernel.file), kernel.module.partition(".")[0]
    depth = kernel.module.count(".") + (path.name == "__init__.py")
    folders = path.parents
    return (
        folders[depth - 1] if 0 < depth <= len(folders) and folders[depth - 1].name == top else None
    )


def _parsed(files: Iterable[str]) -> Iterator[tuple[str, ast.Module]]:
    for file in sorted({_real(file) for file in files if file.endswith(".py")}):
        try:
            with tokenize.open(file) as source, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                text = source.read()
                tree = ast.parse(text) if re.search(r"jit\b|\]\s*\(", text) else None
        except (OSError, SyntaxError, ValueError):
            # The program could not have imported it either.
            continue
        if tree:
            yield file, tree


def _name(node: ast.AST) -> str | None:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", None)


def _first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(own.lineno for own in function.decorator_list)])


def _is_jit(function: ast.FunctionDef) -> bool:
    decorators = (own.func if isinstance(own, ast.Call) else own for own in function.decorator_list)
    return any(ast.unparse(own) in ("triton.jit", "gluon.jit") for own in decorators)


def _returns_a_value(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))


def _launches(tree: ast.Module, kernels: set[str]) -> Iterator[tuple[str, ast.Call]]:
    """Each `kernel[grid](...)`, with the kernel's name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript):
            kernel = node.func.value
            # `wrap_triton(kernel)[grid](...)`
            kernel = kernel.args[0] if isinstance(kernel, ast.Call) and kernel.args else kernel
            name = _name(kernel) or ast.unparse(kernel)
            has_warps = any(keyword.arg == "num_warps" for keyword in node.keywords)
            if name in kernels or has_warps or "grid" in (_name(node.func.slice) or "").lower():
                yield name, node
