"""Reads a compiled Triton kernel."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .. import _native
from .._errors import InvalidInput
from .._result import Result
from .parameters import Path, integer_paths
from .ptx import NoPtx, code_of

_PTX_LANES = 32


class Reading:
    """What a kernel's `code` shows, or else why it is `unread`."""

    def __init__(self, compiled: Any) -> None:
        self.code: _native.Code | None = None
        self.unread: str | None = None
        self._signature: dict[str, Any] = compiled.src.signature
        self._names: dict[str, str] = {}
        name, threads = compiled.metadata.name, compiled.metadata.num_warps * _PTX_LANES
        try:
            self.code = _native.Code(code_of(compiled), name, threads, self._find_paths)
        except (NoPtx, InvalidInput) as error:
            self.unread = str(error)

    def _find_paths(self, sizes: Sequence[int]) -> list[Path | None]:
        paths = integer_paths(list(self._signature.values()), sizes)
        if paths is None:
            raise NoPtx("its arguments cannot be matched with the parameters of its PTX")
        names = list(self._signature)
        for parameter, path in enumerate(paths):
            if path:
                within = "".join(f"[{at}]" for at in path[1:])
                self._names[f"argument {parameter}"] = f"`{names[path[0]]}{within}`"
        return paths

    def explain(self, result: Result) -> Result:
        """Names the arguments as their author does, since Triton's PTX counts them otherwise."""

        def named(text: str | None) -> Any:
            return text and re.sub(r"argument \d+", lambda m: self._names.get(m[0], m[0]), text)

        def each(findings: list[Any]) -> list[Any]:
            return [replace(f, message=named(f.message), help=named(f.help)) for f in findings]

        return replace(
            result,
            violations=each(result.violations),
            warnings=each(result.warnings),
            gap=self.unread or named(result.gap),
        )
