"""What the stack says of a launch: where it is made, and which errors the program is ready for."""

from __future__ import annotations

import ast
import functools
import linecache
import re
import sys
from collections.abc import Iterator
from types import FrameType

_TRITONS_ERRORS = re.compile(
    r"\b(OutOfResources|CompilationError|CompileTimeAssertionFailure|PTXASError)\b"
)


def is_library(module: str) -> bool:
    """Whether a module is one of those between the program and its kernels."""
    return module.partition(".")[0] in ("triton", "torch", "warpfit")


def call_site() -> str | None:
    """The program's innermost line, such as `ops.py:41`."""
    frames = (own for own in _frames() if not is_library(own.f_globals.get("__name__") or ""))
    return next((f"{own.f_code.co_filename}:{own.f_lineno}" for own in frames), None)


def expected_errors() -> set[str]:
    """Those of Triton's errors that an enclosing `except` or `pytest.raises` names.

    That may be Triton's own, under an autotuner that the program has derived from Triton's.
    """
    return {
        name
        for frame in _frames()
        for lines, names in _guarded(frame.f_code.co_filename)
        if frame.f_lineno in lines
        for name in names
    }


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


@functools.cache
def _guarded(file: str) -> list[tuple[range, list[str]]]:
    text = "".join(linecache.getlines(file))
    try:
        nodes = list(ast.walk(ast.parse(text))) if _TRITONS_ERRORS.search(text) else []
    except SyntaxError:
        return []
    found = []
    for node in nodes:
        if isinstance(node, ast.Try):
            # A handler that raises again is no way round the failure.
            handlers = [own for own in node.handlers if not isinstance(own.body[-1], ast.Raise)]
            guards = [handler.type for handler in handlers if handler.type]
        elif isinstance(node, ast.With):
            guards = [item.context_expr for item in node.items]
        else:
            continue
        lines = range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)
        found.append((lines, _TRITONS_ERRORS.findall(" ".join(map(ast.unparse, guards)))))
    return found
