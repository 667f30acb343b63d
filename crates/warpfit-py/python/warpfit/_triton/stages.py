"""Finds the pipeline depths that a kernel takes as parameters."""

from __future__ import annotations

import ast
from typing import Any


def stage_parameters(jit: Any) -> list[int]:
    """The positions of the constexpr parameters whose only use is `tl.range(num_stages=...)`.

    Such a depth overrides the `num_stages` option, and lowering it changes no result.
    """
    nodes = list(ast.walk(jit.parse()))
    depths = {
        keyword.value
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".range")
        for keyword in node.keywords
        if keyword.arg == "num_stages"
    }

    def is_only_a_depth(name: str) -> bool:
        uses = {node for node in nodes if isinstance(node, ast.Name) and node.id == name}
        return bool(uses) and uses <= depths

    return [p.num for p in jit.params if p.is_constexpr and is_only_a_depth(p.name)]
