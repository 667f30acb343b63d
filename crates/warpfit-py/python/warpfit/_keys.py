"""The batch keys, for type checkers. The planner itself reads and validates them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex, TypedDict

Count = SupportsIndex | float | str | None
Size = Count | Sequence[SupportsIndex]
Words = str | Sequence[str] | None


class Keys(TypedDict, total=False):
    name: str | None
    site: str | None
    owner: str | None
    grid: Size
    items: Size
    items_per_thread: Size
    items_per_block: Size
    item_per_block_row: str | None
    block: Size
    num_warps: Count
    row_len: Count
    smem: Count
    smem_per_warp: Count
    smem_per_thread: Count
    args: Sequence[SupportsIndex | None] | str | None
    static_smem: Count
    registers: Count
    scalar_registers: Count
    max_threads: Count
    required_block: Size
    required_cluster: Size
    compiled_lanes: Count
    logical_lanes: Count
    param_bytes: Count
    tensor_memory: Count
    stack_bytes: Count
    arch: str | None
    blocks_per_sm: Count
    resident_clusters: Count
    smem_opt_in: Count
    max_logical_grid: Size
    rewritten: bool | None
    triton: bool | None
    cooperative: bool | None
    cluster: Size
    large_clusters: bool | None
    indexing: Words
    granule: Size
    block_rule: str | None
    block_sizes: Size
    no_bounds_check: bool | None
    block_axis: str | None
    index_width: str | None
    lanes: int | str | None
    policy: str | None
    allow: Words
    variants: Sequence[Mapping[str, Any]] | None
