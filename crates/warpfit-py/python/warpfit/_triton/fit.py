"""Compiles a kernel until it fits a device, and plans its grids. The planner decides each step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .. import _native
from .._native import Device
from .._planner import Verb, ask
from .._result import Adjustment, Dim3, Result
from .code import Reading

#: The batch key `args`.
Stated = tuple[int | None, ...]


@dataclass(frozen=True)
class Source:
    """What Triton's JIT hands to its compiler."""

    ast: Any
    options: Any
    #: Tells it from every other specialisation of any kernel.
    key: str


@dataclass(frozen=True)
class Recipe:
    """One specialisation of a kernel, as the caller asked for it."""

    name: str
    device: Device
    also: Sequence[Device]
    contract: dict[str, Any]
    num_warps: int
    num_stages: int
    #: False in a dry run of a kernel that is not portable, which is judged as written.
    is_portable: bool
    #: Gluon's layouts and buffers are written for their warps and stages.
    is_gluon: bool
    #: From warps, stages and changed `constants` to Triton's `CompiledKernel`.
    compile: Callable[[int, int, dict[str, int]], Any]
    #: The constexpr parameters that are integers.
    constants: dict[str, int] = field(default_factory=dict)
    source: Source | None = None

    @staticmethod
    def of_compiled(compiled: Any, device: Device, contract: dict[str, Any]) -> Recipe:
        """For a kernel that did not come from the JIT, and so cannot be compiled again."""
        metadata = compiled.metadata
        return Recipe(
            name=metadata.name,
            device=device,
            also=(),
            contract=contract,
            num_warps=metadata.num_warps,
            num_stages=metadata.num_stages,
            is_portable=False,
            is_gluon=False,
            compile=lambda *changes: compiled,
        )

    def keys(self) -> dict[str, Any]:
        """What is known of a launch without compiling."""
        return {"name": self.name, "num_warps": self.num_warps, "triton": True, **self.contract}

    @property
    def may_recompile(self) -> bool:
        return self.is_portable and not self.is_gluon


@dataclass(frozen=True)
class Route:
    """Which compiled kernel a launch takes, and with how many programs."""

    fitted: Fitted
    programs: Dim3
    result: Result


def clamp_warps(device: Device, num_warps: int) -> Adjustment | None:
    """The change that the device needs whatever the grid."""
    adjustments = ask(_native.plan, {"grid": 1, "num_warps": num_warps}, device).adjustments
    return adjustments[0] if adjustments else None


def fit(recipe: Recipe) -> Fitted:
    """Compiles the kernel, with fewer warps and stages if it needs them and may have them."""
    clamp = clamp_warps(recipe.device, recipe.num_warps) if recipe.may_recompile else None
    return Fitted(recipe, clamp)


class Fitted:
    """A kernel compiled with the most stages that fit, or with one if none does."""

    def __init__(self, recipe: Recipe, clamp: Adjustment | None) -> None:
        self.recipe = recipe
        self.num_warps = int(clamp.to) if clamp else recipe.num_warps
        self.num_stages = recipe.num_stages
        self.compiled = recipe.compile(self.num_warps, self.num_stages, {})
        self._written_smem = None if clamp else self.compiled.metadata.shared
        # Shared memory is not stages × a constant, so each step is compiled.
        while recipe.may_recompile and self.num_stages > 1 and self._lacks_only_smem():
            self.num_stages -= 1
            self.compiled = recipe.compile(self.num_warps, self.num_stages, {})
        self.adjustments = [clamp] if clamp else []
        if self.num_stages != recipe.num_stages:
            old, new = recipe.num_stages, self.num_stages
            self.adjustments.append(
                Adjustment(rule="shared-memory", field="num_stages", from_=old, to=new)
            )
        self._with_fewer_warps: dict[int, Fitted] = {}

    @cached_property
    def reading(self) -> Reading:
        """What the kernel's PTX shows, which is read on first use."""
        return Reading(self.compiled)

    def stated(self, args: tuple[Any, ...]) -> Stated | None:
        """Those of a launch's arguments that the kernel's indices depend on."""
        code = self.reading.code
        return tuple(code.stated(args)) if code else None

    def may_wrap(self, programs: Dim3, args: tuple[Any, ...]) -> bool:
        """Whether a launch that fits must also be routed with its arguments."""
        code = self.reading.code
        if code is None or "index-width" in self.recipe.contract["allow"]:
            return False
        x, y, z = programs
        return code.may_wrap((x * self.compiled.metadata.num_ctas, y, z), args)

    def ask(
        self, verb: Verb, keys: dict[str, Any], args: Stated | None, also: Sequence[Device] = ()
    ) -> Result:
        """Judges with the kernel's code. Without `args`, the indices are left for later."""
        code = self.reading.code
        if code and args is None:
            keys = keys | {"allow": [*keys["allow"], "index-width"]}
        result = ask(verb, keys | {"args": args}, self.recipe.device, also, code)
        return replace(result, gap=self.reading.unread or result.gap)

    def written_keys(self, programs: Dim3 | None = None) -> dict[str, Any]:
        """The launch as written. Its shared memory is known if it was compiled that way."""
        recipe, metadata = self.recipe, self.compiled.metadata
        keys = recipe.keys() | {"smem": self._written_smem}
        if self.num_warps == recipe.num_warps and getattr(metadata, "tmem_size", None):
            keys["tensor_memory"] = metadata.tmem_size
        if recipe.is_gluon:
            keys["block_rule"] = "fixed"
        if metadata.launch_cooperative_grid:
            keys["cooperative"] = True
        # A program is a cluster, and Triton gives itself the permission for large ones.
        ctas = metadata.num_ctas
        if ctas > 1:
            keys |= {"cluster": ctas, "large_clusters": True}
            if recipe.contract["granule"] is not None:
                x, *rest = recipe.contract["granule"]
                keys["granule"] = (x * ctas, *rest)
        if programs is not None:
            keys["grid"] = (programs[0] * ctas, *programs[1:])
        return keys

    def compiled_keys(self, programs: Dim3 | None = None) -> dict[str, Any]:
        """The launch of the compiled kernel."""
        metadata = self.compiled.metadata
        keys = self.written_keys(programs)
        keys |= {"num_warps": metadata.num_warps, "smem": metadata.shared, "static_smem": 0}
        keys["tensor_memory"] = getattr(metadata, "tmem_size", None) or 0
        # Triton counts the stack in words, and only once the kernel is loaded.
        if (words := getattr(self.compiled, "n_spills", None)) is not None:
            keys["stack_bytes"] = 4 * words
        # Warp specialisation adds warps of its own, to any total.
        if metadata.num_warps != self.num_warps:
            keys["block_rule"] = "fixed"
        # Residency follows from the registers, which are known only of this build, once loaded.
        if metadata.launch_cooperative_grid:
            keys |= {"registers": getattr(self.compiled, "n_regs", None), "block_rule": "fixed"}
        return keys

    def check(self) -> Result:
        """Judges all but the grid."""
        return self._with_history(ask(_native.check, self.compiled_keys(), self.recipe.device))

    def route(self, programs: Dim3, args: Stated | None = None) -> Route:
        """Judges a launch, and repairs it as far as the kernel allows."""
        verb = _native.plan if self.recipe.is_portable else _native.check
        result = self.ask(verb, self.compiled_keys(programs), args)
        clamp = next((a for a in result.adjustments if a.field == "num_warps"), None)
        if clamp:
            # On AMD a grid can be too large for these warps and fit with fewer.
            warps = int(clamp.to)
            if warps not in self._with_fewer_warps:
                clamp = replace(clamp, from_=self.recipe.num_warps)
                self._with_fewer_warps[warps] = Fitted(self.recipe, clamp)
            return self._with_fewer_warps[warps].route(programs, args)
        return Route(self, self._planned(result, programs), self._with_history(result))

    def _lacks_only_smem(self) -> bool:
        result = ask(_native.check, self.compiled_keys(), self.recipe.device)
        return {violation.rule for violation in result.violations} == {"shared-memory"}

    def _planned(self, result: Result, programs: Dim3) -> Dim3:
        if not result.launches:
            return programs
        x, y, z = result.launches[0].grid
        return x // self.compiled.metadata.num_ctas, y, z

    def _with_history(self, result: Result) -> Result:
        """Adds what was changed before compiling."""
        if not self.adjustments:
            return result
        fewest = "use a smaller tile: this is with num_stages = 1"
        violations = [
            replace(v, help=fewest) if v.rule == "shared-memory" and self.num_stages == 1 else v
            for v in result.violations
        ]
        return replace(
            result,
            verdict="repaired" if result.verdict == "fits" else result.verdict,
            violations=violations,
            adjustments=[*self.adjustments, *result.adjustments],
        )
