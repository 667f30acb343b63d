"""Finds, by compiling, what would fit a kernel that takes too much shared or tensor memory."""

from __future__ import annotations

import re
from typing import Any

from .. import _native
from .._planner import ask
from .fit import Fitted, Recipe

MEMORY_RULES = {"shared-memory", "tensor-memory"}

_TILE_NAME = re.compile(r"(?i:block|tile|chunk)|^B_?[A-Z]{1,2}\d?$")
#: `tl.dot` takes no smaller side.
_SMALLEST_SIDE = 16
_MOST_TILES = 16


def _powers_of_two(recipe: Recipe) -> dict[str, int]:
    return {name: side for name, side in recipe.constants.items() if side.bit_count() == 1}


def tile_of(recipe: Recipe) -> dict[str, int]:
    """The constants that look like the sides of a tile."""
    return {name: side for name, side in _powers_of_two(recipe).items() if _TILE_NAME.search(name)}


def advise(fitted: Fitted) -> str | None:
    """Fewer stages if they are enough, and else a smaller tile. Nothing is changed by it."""
    recipe = fitted.recipe

    def compiled(stages: int, tile: dict[str, int]) -> Any:
        try:
            return recipe.compile(fitted.num_warps, stages, tile).metadata
        except Exception:
            return None

    def fits(metadata: Any) -> bool:
        if metadata is None:
            return False
        keys = fitted.compiled_keys() | {"smem": metadata.shared}
        keys["tensor_memory"] = getattr(metadata, "tmem_size", None) or 0
        violations = ask(_native.check, keys, recipe.device).violations
        return not any(violation.rule in MEMORY_RULES for violation in violations)

    def most_stages(start: int, tile: dict[str, int]) -> tuple[int, str] | None:
        for stages in range(start, 0, -1):
            if fits(metadata := compiled(stages, tile)):
                return stages, f"{metadata.shared:,} bytes of shared memory"
        return None

    if not recipe.is_gluon and (found := most_stages(fitted.num_stages - 1, {})):
        return f"num_stages = {found[0]} fits, with {found[1]}"

    sides = tile_of(recipe) or _powers_of_two(recipe)
    tile: dict[str, int] = {}
    tries = 0
    # Each round halves the side that saves the most.
    while tries < _MOST_TILES:
        now = sorted((sides | tile).items(), key=lambda item: -item[1])
        smaller = []
        for name, side in now[: _MOST_TILES - tries]:
            if side > _SMALLEST_SIDE:
                tries += 1
                halved = tile | {name: side // 2}
                metadata = compiled(1, halved)
                if fits(metadata) and (found := most_stages(recipe.num_stages, halved)):
                    change = ", ".join(f"{own} = {size:,}" for own, size in halved.items())
                    return (
                        f"no num_stages fits this tile, but {change} does with num_stages = "
                        f"{found[0]} and {found[1]}; change the grid to match, and see that the "
                        "kernel is right for that tile"
                    )
                if metadata:
                    memory = metadata.shared, getattr(metadata, "tmem_size", None) or 0
                    smaller.append((memory, halved))
        if not smaller:
            break
        tile = min(smaller, key=lambda own: own[0])[1]
    tried = f", and neither do {tries} smaller ones that were tried" if tries else ""
    return f"use a smaller tile: no num_stages fits this one{tried}"
