"""Where warpfit enters Triton.

`JITFunction._do_compile` runs once for each specialisation, so the repairs happen there and the
repaired kernel is cached under the caller's key. A warm launch then meets only the grid's gate.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from types import MethodType
from typing import Any

from triton import knobs
from triton.runtime import Autotuner, JITFunction
from triton.runtime.driver import driver

from .._devices import from_triton
from .._errors import InvalidInput
from .._imports import after_import
from .._native import Device
from . import inductor
from .contract import contract_keys
from .fit import Recipe, Source, clamp_warps, fit
from .gate import Gated, Log
from .stages import stage_parameters

_tritons_compile = JITFunction._do_compile
_tritons_prune = Autotuner.prune_configs

_UNDECLARED = contract_keys()
_INTERPRETED = "not checked: Triton's interpreter launches nothing"

#: The extra targets of `enable`, while it is in force.
_enabled: Sequence[Device] | None = None
_dry_runs = 0
#: The decorated kernels by name, which is all that torch.compile keeps of one.
_decorated: dict[str, _Guard] = {}


@dataclasses.dataclass
class _Guard:
    """What warpfit keeps on a `JITFunction`."""

    log: Log
    contract: dict[str, Any] = dataclasses.field(default_factory=contract_keys)
    also: Sequence[Device] = ()
    is_decorated: bool = False
    #: Dropping a compiled kernel unloads it, and a captured CUDA graph may still use it.
    retired_caches: list[Any] = dataclasses.field(default_factory=list)


class _CompileSkipped(Exception):
    """A `jit_cache_hook` told Triton not to compile."""


def guard(kernel: Any, contract: dict[str, Any], also: Sequence[Device]) -> None:
    """Makes one kernel portable."""
    layers = list(_layers(kernel))
    jit = next((layer for layer in layers if isinstance(layer, JITFunction)), None)
    if jit is None:
        if any(type(layer).__name__ == "InterpretedFunction" for layer in layers):
            Log(layers[-1].__name__).once(_INTERPRETED)
            return
        raise InvalidInput(
            f"{kernel!r} is not a Triton kernel: put @warpfit.portable above @triton.jit"
        )
    state = _guard_of(jit)
    state.contract, state.also, state.is_decorated = contract, also, True
    jit._do_compile = MethodType(_compile, jit)
    _decorated[jit.__name__] = state
    _reach_torch_compile()
    for name in [name for name in vars(jit) if name.startswith("device_caches")]:
        state.retired_caches.append(vars(jit)[name])
        vars(jit)[name] = _new_caches(jit)
    for layer in layers:
        if isinstance(layer, Autotuner):
            layer.prune_configs = MethodType(_prune, layer)


def enable(also: Sequence[Device]) -> None:
    """Makes every kernel portable."""
    global _enabled
    if knobs.runtime.interpret:
        Log("*").once(_INTERPRETED)
    _enabled = also
    _set_class_hooks()
    _reach_torch_compile()
    # Kernels that were compiled before have no gate, so each function gets other caches.
    name = f"device_caches_warpfit_{abs(hash(tuple(target.to_json() for target in also)))}"
    caches = functools.cached_property(_new_caches)
    caches.__set_name__(JITFunction, name)
    setattr(JITFunction, name, caches)

    def assign(jit: Any, value: Any) -> None:
        vars(jit)["device_caches"] = value
        vars(jit).pop(name, None)

    JITFunction.device_caches = property(operator.attrgetter(name), assign)


def disable() -> None:
    """Undoes `enable`."""
    global _enabled
    if _enabled is not None:
        _enabled = None
        _set_class_hooks()
        del JITFunction.device_caches


@contextmanager
def seeing_every_compile() -> Iterator[None]:
    """For a dry run, which also judges the kernels that are not portable."""
    global _dry_runs
    _dry_runs += 1
    _set_class_hooks()
    try:
        yield
    finally:
        _dry_runs -= 1
        _set_class_hooks()


@functools.cache
def _reach_torch_compile() -> None:
    def terms_of(name: str) -> tuple[dict[str, Any], Sequence[Device]] | None:
        if state := _decorated.get(name):
            return state.contract, [*state.also, *(_enabled or ())]
        return None if _enabled is None else (_UNDECLARED, _enabled)

    after_import(inductor.MODULE, lambda: inductor.install(terms_of))


def _set_class_hooks() -> None:
    is_enabled = _enabled is not None
    JITFunction._do_compile = _compile if is_enabled or _dry_runs else _tritons_compile
    Autotuner.prune_configs = _prune if is_enabled else _tritons_prune


def _layers(kernel: Any) -> Iterator[Any]:
    """The autotuners, heuristics and other wrappers around a function, outermost first."""
    while kernel is not None:
        yield kernel
        kernel = getattr(kernel, "fn", None)


def _new_caches(jit: Any) -> Any:
    return defaultdict(jit.create_binder)


def _guard_of(jit: Any) -> _Guard:
    if "_warpfit" not in vars(jit):
        jit._warpfit = _Guard(Log(jit.__name__))
    state: _Guard = jit._warpfit
    return state


def _compile(
    self: Any,
    key: Any,
    signature: Any,
    device: Any,
    constexprs: dict[tuple[int, ...], Any],
    options: Any,
    attrs: Any,
    warmup: bool,
) -> Any:
    """Stands in for `JITFunction._do_compile`."""
    state = _guard_of(self)
    gpu = from_triton(driver.active, device)
    if gpu is None:
        state.log.once("not checked: the backend is neither CUDA nor HIP")
        return _tritons_compile(self, key, signature, device, constexprs, options, attrs, warmup)
    cache = self.device_caches[device][0]
    paths = [(position,) for position in stage_parameters(self)]
    depths = {at: getattr(constexprs[at], "value", constexprs[at]) for at in paths}
    depths = {at: depth for at, depth in depths.items() if isinstance(depth, int)}
    num_stages = max([options.num_stages, *depths.values()])

    def compile_with(warps: int, stages: int, tile: dict[str, int]) -> Any:
        changed = options
        if warps != options.num_warps or stages < options.num_stages:
            fewer = min(stages, options.num_stages)
            changed = dataclasses.replace(options, num_warps=warps, num_stages=fewer)
        constants = constexprs | {at: stages for at, depth in depths.items() if depth > stages}
        constants |= {(self.arg_names.index(name),): side for name, side in tile.items()}
        # Triton caches each attempt under the key, where a launch would find it with no gate.
        caches = self.device_caches[device][0]
        kept = caches.get(key)
        try:
            compiled = _tritons_compile(
                self, key, signature, device, constants, changed, attrs, warmup
            )
            if compiled is None:
                raise _CompileSkipped
            return compiled.result() if hasattr(compiled, "result") else compiled
        finally:
            caches.pop(key, None)
            if kept is not None:
                caches[key] = kept

    recipe = Recipe(
        name=self.__name__,
        device=gpu,
        also=[*state.also, *(_enabled or ())],
        contract=state.contract,
        num_warps=options.num_warps,
        num_stages=num_stages,
        is_portable=state.is_decorated or _enabled is not None,
        is_gluon=self.is_gluon(),
        compile=compile_with,
    )
    if build := getattr(driver.active, "warpfit_build", None):
        ast = self.ASTSource(self, signature, constexprs, attrs)
        source = Source(ast, options, f"{ast.hash()} {options.hash()}")
        integers = _integer_constants(self, constexprs, depths)
        cache[key] = build(dataclasses.replace(recipe, source=source, constants=integers))
        return cache[key]
    try:
        fitted = fit(recipe)
    except _CompileSkipped:
        return None
    gated = Gated(fitted, state.log)
    result = fitted.check()
    if not result.violations:
        cache[key] = fitted.compiled
    elif not warmup:
        raise gated.refusal(result)
    return fitted.compiled


def _integer_constants(
    jit: Any, constexprs: dict[tuple[int, ...], Any], depths: Container[object]
) -> dict[str, int]:
    """The constexpr parameters that could be a tile's sides, by name."""
    values = {at: getattr(own, "value", own) for at, own in constexprs.items() if len(at) == 1}
    return {
        jit.arg_names[at[0]]: own
        for at, own in values.items()
        if type(own) is int and jit.params[at[0]].is_constexpr and at not in depths
    }


def _prune(self: Any, kwargs: dict[str, Any]) -> list[Any]:
    """Stands in for `Autotuner.prune_configs`, and drops what the clamp would turn into a copy.

    Every other configuration stays: it is repaired when it is compiled, or else it is skipped.
    """
    configs: list[Any] = _tritons_prune(self, kwargs)
    jit = next((layer for layer in _layers(self) if isinstance(layer, JITFunction)), None)
    if jit is None or jit.is_gluon() or "num_warps" in jit.arg_names:
        return configs
    gpu = from_triton(driver.active, driver.active.get_current_device())
    if gpu is None:
        return configs
    warps = {config.num_warps for config in configs} - {None}
    clamps = {count: clamp for count in warps if (clamp := clamp_warps(gpu, count))}
    seen = [(c.all_kwargs(), c.pre_hook) for c in configs if c.num_warps not in clamps]
    kept = []
    for config in configs:
        if clamp := clamps.get(config.num_warps):
            repaired = (config.all_kwargs() | {"num_warps": clamp.to}, config.pre_hook)
            if repaired in seen:
                _guard_of(jit).log.once(
                    f"pruned[{clamp.rule}]: configurations of {clamp.from_} warps that are also "
                    f"listed with {clamp.to}, on {gpu.name}"
                )
                continue
            seen.append(repaired)
        kept.append(config)
    return kept
