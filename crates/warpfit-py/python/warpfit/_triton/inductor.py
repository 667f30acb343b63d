"""A user's Triton kernel inside `torch.compile`, which compiles and launches it without the JIT.

The hooks are private to PyTorch. Where they differ, the launch runs unchecked and the log says so.
"""

from __future__ import annotations

import copy
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from triton.runtime.driver import driver

from .. import _native
from .._children import note_checked
from .._devices import from_triton
from .._native import Device
from .._planner import ask
from .fit import Fitted, Recipe, clamp_warps
from .gate import Judge, LaunchRefused, Log

MODULE = "torch._inductor.runtime.triton_heuristics"

#: From a kernel's name to its contract and extra targets, or to None if it is not portable.
Terms = Callable[[str], tuple[dict[str, Any], Sequence[Device]] | None]

_log_of = functools.cache(Log)
_REMEMBERED_LAUNCHES = 1024


def install(terms_of: Terms) -> None:
    """The hooks stay, and do nothing for a kernel that is not portable."""
    tuner = getattr(sys.modules[MODULE], "CachingAutotuner", None)
    if tuner is None or not all(hasattr(tuner, name) for name in ("_precompile_config", "run")):
        _log_of("*").once("not checked: this PyTorch's torch.compile launches in an unknown way")
        return
    compile_config, run = tuner._precompile_config, tuner.run

    def is_guarded(self: Any) -> bool:
        return bool(getattr(self, "custom_kernel", False) and terms_of(self.fn.__name__))

    @functools.wraps(compile_config)
    def compile_repaired(self: Any, config: Any) -> Any:
        compile_it = functools.partial(compile_config, self)
        return _repaired(self, config, compile_it) if is_guarded(self) else compile_it(config)

    @functools.wraps(run)
    def run_checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_guarded(self):
            return run(self, *args, **kwargs)
        # The first run of an autotuned kernel chooses which configuration there is to judge.
        is_chosen = len(self.launchers) == 1
        if is_chosen:
            _check(self, args, terms_of)
        result = run(self, *args, **kwargs)
        if not is_chosen:
            _check(self, args, terms_of)
        return result

    tuner._precompile_config, tuner.run = compile_repaired, run_checked


def _repaired(tuner: Any, written: Any, compile_it: Callable[[Any], Any]) -> Any:
    """This can run in one of Inductor's workers, which has no GPU to ask."""
    gpu = getattr(tuner, "device_props", None)
    # Inductor passes the configuration's figures for parameters of these names.
    is_told = {"num_warps", "num_stages"} & set(tuner.fn.arg_names)
    if gpu is None or gpu.type not in ("cuda", "hip") or is_told or tuner.fn.is_gluon():
        return compile_it(written)
    arch = f"sm_{gpu.cc}" if gpu.type == "cuda" else str(gpu.cc)
    try:
        device = Device._queried(arch, arch, gpu.warp_size, None, None)
    except ValueError:
        return compile_it(written)
    config = copy.copy(written)
    if clamp := clamp_warps(device, written.num_warps):
        config.num_warps = int(clamp.to)
    while True:
        result = compile_it(config)
        # Not on the configuration, which loses what Triton does not know when it is copied or sent.
        result.warpfit_written = written.num_warps, written.num_stages
        smem = getattr(getattr(result.kernel, "metadata", result.kernel), "shared", 0)
        keys = {"num_warps": config.num_warps, "smem": smem, "static_smem": 0}
        rules = {violation.rule for violation in ask(_native.check, keys, device).violations}
        if rules != {"shared-memory"} or config.num_stages <= 1:
            return result
        config = copy.copy(config)
        config.num_stages -= 1


def _check(tuner: Any, args: tuple[Any, ...], terms_of: Terms) -> None:
    log = _log_of(tuner.fn.__name__)
    try:
        (launcher,) = tuner.launchers
        if not hasattr(launcher, "warpfit_check"):
            launcher.warpfit_check = lambda args: None
            launcher.warpfit_check = _checker(tuner, launcher, terms_of, log)
            note_checked()
        launcher.warpfit_check(tuple(own if isinstance(own, int) else None for own in args))
    except LaunchRefused:
        raise
    except Exception as error:
        log.once(f"not checked inside torch.compile: {type(error).__name__}: {error}")


def _checker(tuner: Any, launcher: Any, terms_of: Terms, log: Log) -> Callable[[Any], None]:
    config = launcher.config
    result = next(own for own in tuner.compile_results if own.config is config)
    compiled = result.kernel
    device = from_triton(driver.active, driver.active.get_current_device())
    terms = terms_of(tuner.fn.__name__)
    if device is None or terms is None or not hasattr(compiled, "metadata"):
        raise LookupError("its launcher keeps no compiled kernel for CUDA or HIP")
    recipe = replace(Recipe.of_compiled(compiled, device, terms[0]), also=terms[1])
    judge = Judge(Fitted(recipe, None), log)
    written = getattr(result, "warpfit_written", (config.num_warps, config.num_stages))
    changes = [("threads-per-block", "num_warps"), ("shared-memory", "num_stages")]
    for (rule, field), before in zip(changes, written, strict=True):
        if (now := getattr(config, field)) != before:
            log.once(f"adjusted[{rule}]: {field} {before} → {now} on {device.name}")
    judge.introduce(judge.fitted)
    parameters = list(inspect.signature(launcher).parameters)
    grid = sys.modules[MODULE].GridExpr.from_meta(tuner.inductor_meta, config)

    @functools.lru_cache(_REMEMBERED_LAUNCHES)
    def check(integers: tuple[int | None, ...]) -> None:
        named = dict(zip(parameters, integers, strict=False))
        x, y, z = map(operator.index, grid.eval_slow(named))
        judge.admit((x, y, z), tuple(named.get(name) for name in compiled.src.signature))

    return check
