"""Reads a compiled Triton kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import _native
from .._errors import InvalidInput
from .parameters import Path, integer_paths
from .ptx import NoPtx, code_of

_PTX_LANES = 32


class Reading:
    """What a kernel's `code` shows, or else why it is `unread`."""

    def __init__(self, compiled: Any, unread: str | None = None) -> None:
        self.code: _native.Code | None = None
        self.unread = unread
        #: What the author calls each parameter of the PTX, which counts them otherwise.
        self.names: list[str | None] = []
        self._signature: dict[str, Any] = compiled.src.signature
        name, threads = compiled.metadata.name, compiled.metadata.num_warps * _PTX_LANES
        try:
            if not unread:
                self.code = _native.Code(code_of(compiled), name, threads, self._find_paths)
        except (NoPtx, InvalidInput) as error:
            self.unread = str(error)

    def _find_paths(self, sizes: Sequence[int]) -> tuple[list[Path | None], list[str | None]]:
        paths = integer_paths(list(self._signature.values()), sizes)
        if paths is None:
            raise NoPtx("its arguments cannot be matched with the parameters of its PTX")
        names = list(self._signature)
        self.names = [
            str(names[path[0]]) + "".join(f"[{at}]" for at in path[1:]) if path else None
            for path in paths
        ]
        return paths, self.names
