"""Hypothesis strategies that aim at the edges: each device limit and one either side of it.

They need the `hypothesis` extra. Numbers shrink towards the smallest that still fails.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError("warpfit.strategies needs: pip install 'warpfit[hypothesis]'") from error

from . import _devices, _native
from ._errors import InvalidInput
from ._native import Device

__all__ = ["devices", "grids", "shapes", "sizes"]


def devices() -> st.SearchStrategy[Device]:
    """Any catalogue device."""
    return st.sampled_from(_devices.devices()).map(_devices.device)


def sizes(min_value: int = 0, max_value: int = 2**40) -> st.SearchStrategy[int]:
    """Problem sizes. They favour the ends of the range, powers of two, where kernels change their
    tile or their warps, and the sizes at which a usual block runs into a device's limit."""
    powers = [2**power for power in range(max_value.bit_length())]
    return _near(min_value, max_value, [*_native.size_edges(), *powers])


def shapes(
    dims: int = 2, *, min_side: int = 1, max_numel: int = 2**33
) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes of at most `max_numel` elements, in which any axis may be the long one."""
    floor = max(min_side, 1)
    if dims < 1 or min_side < 0 or floor**dims > max_numel:
        raise InvalidInput(
            f"no shape has {dims} sides of at least {min_side} and at most {max_numel} elements"
        )

    @st.composite
    def shape(draw: st.DrawFn) -> tuple[int, ...]:
        sides = [floor] * dims
        for axis in draw(st.permutations(range(dims))):
            others = math.prod(max(side, 1) for at, side in enumerate(sides) if at != axis)
            sides[axis] = draw(sizes(min_side, max_numel // others))
        return tuple(sides)

    return shape()


def grids(max_side: int = 2**32) -> st.SearchStrategy[tuple[int, int, int]]:
    """Grids near the limits of an axis, and near those on the product of the axes."""
    edge = _near(0, max_side, _native.grid_edges())
    side = st.just(min(1, max_side)) | edge
    return st.tuples(edge, side, side)


def _near(least: int, most: int, edges: Iterable[int]) -> st.SearchStrategy[int]:
    if not 0 <= least <= most:
        raise InvalidInput(f"there is no size from {least} to {most}")
    around = {edge + step for edge in (*edges, least, most) for step in (-1, 0, 1)}
    inside = sorted(size for size in around if least <= size <= most)
    return st.integers(least, most) | st.sampled_from(inside)
