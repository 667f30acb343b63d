"""Which of a Triton launch's arguments each parameter of the compiled kernel gets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

#: An argument's position, and then its positions in the tuples that hold it.
Path = tuple[int, ...]

#: Triton appends two pointers to scratch memory.
_HIDDEN = 2


def integer_paths(types: Sequence[Any], sizes: Sequence[int]) -> list[Path | None] | None:
    """For each parameter of `sizes` bytes, where its integer is among arguments of `types`.

    There is no answer if the two do not agree, so that no value is ever taken for another.
    """
    passed = [(path, kind) for path, kind in _flattened(types, ()) if kind != "constexpr"]
    count = len(sizes) - _HIDDEN
    # A tensor descriptor becomes several parameters, and how many depends on the target.
    descriptors = [at for at, (_, kind) in enumerate(passed) if "tensordesc" in kind]
    if descriptors:
        before, after = passed[: descriptors[0]], passed[descriptors[-1] + 1 :]
        passed = [*before, *[((), "")] * (count - len(before) - len(after)), *after]
    if len(passed) != count:
        return None
    paths: list[Path | None] = []
    for (path, kind), size in zip(passed, sizes, strict=False):
        integer = re.fullmatch(r"[iu](\d+)", kind)
        if integer and max(int(integer[1]) // 8, 1) != size:
            return None
        paths.append(path if integer else None)
    return paths


def _flattened(types: Sequence[Any], outer: Path) -> Iterator[tuple[Path, str]]:
    for at, kind in enumerate(types):
        if isinstance(kind, tuple):
            yield from _flattened(kind, (*outer, at))
        else:
            yield (*outer, at), str(kind)
