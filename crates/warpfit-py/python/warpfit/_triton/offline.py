"""Runs launch code with no GPU: Triton's JIT specialises and compiles, and nothing is loaded."""

from __future__ import annotations

import importlib.util
import operator
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NoReturn
from unittest import mock

from triton.backends.compiler import GPUTarget
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, JITFunction
from triton.runtime.driver import driver
from triton.runtime.errors import OutOfResources, PTXASError

from .._errors import InvalidInput
from .._native import Device
from .._result import TritonResult
from .hooks import seeing_every_compile

_tritons_run = JITFunction.run


class OfflineDriver:
    """As much of a Triton driver as compiling takes."""

    def __init__(self, device: Device) -> None:
        self.warpfit_device = device
        self.utils = self
        self._displaced = driver._active

    def get_current_target(self) -> Any:
        arch, lanes = self.warpfit_device.arch, self.warpfit_device.lanes
        if arch.startswith("gfx"):
            return GPUTarget("hip", arch, lanes)
        return GPUTarget("cuda", int(arch.removeprefix("sm_")), lanes)

    def get_current_device(self) -> str:
        # Triton keys its caches by this, so they stay apart from those of a live GPU.
        return self.warpfit_device.to_json()

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def launcher_cls(self, source: Any, metadata: Any) -> NoReturn:
        raise InvalidInput(
            f"a dry run cannot load `{metadata.name}`: it judges launches of the form "
            "kernel[grid](...), not those of a compiled kernel"
        )

    def unload_module(self, module: object) -> None:
        """A live GPU's kernel may be collected during the dry run."""
        self._displaced.utils.unload_module(module)

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        return {
            "max_shared_mem": self.warpfit_device.max_smem_per_block,
            "multiprocessor_count": self.warpfit_device.sm_count,
            "warpSize": self.warpfit_device.lanes,
        }


@contextmanager
def dry_run(device: Device) -> Iterator[list[TritonResult]]:
    results: list[TritonResult] = []

    def run(jit: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        compiled = _tritons_run(jit, *args, grid=grid, warmup=True, **kwargs)
        if compiled is not None and not warmup:
            bound = _bound(jit, args, kwargs)
            results.append(_judge(compiled, _programs(grid, bound), tuple(bound.values())))
        return compiled

    def run_tuned(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        first = len(results)
        configs, compiled = _each_config(tuner, args, kwargs)
        each = [replace(r, config=c) for r, c in zip(results[first:], configs, strict=False)]
        if each:
            results[first:] = [replace(next(filter(None, each), each[0]), configs=each)]
        return compiled

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(driver, "_active", OfflineDriver(device)))
        patches.enter_context(mock.patch.object(JITFunction, "run", run))
        patches.enter_context(seeing_every_compile())
        patches.enter_context(mock.patch.object(Autotuner, "run", run_tuned))
        patches.enter_context(without_needing_torch())
        yield results
    if not results:
        raise InvalidInput("the dry run compiled no Triton launch, so nothing was checked")


@contextmanager
def without_needing_torch() -> Iterator[None]:
    """An older Triton imports PyTorch for AMD only to ask if an argument is a `torch.Tensor`."""
    if "torch" in sys.modules or importlib.util.find_spec("torch"):
        yield
        return
    from triton.backends.amd.compiler import HIPBackend

    def is_within_2gb(tensor: Any) -> bool:
        return hasattr(tensor, "ptr_range") and tensor.ptr_range() < 2**31

    with mock.patch.object(HIPBackend, "is_within_2gb", staticmethod(is_within_2gb)):
        yield


def _bound(jit: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    bound = jit.signature.bind(*args, **{k: v for k, v in kwargs.items() if k in jit.arg_names})
    bound.apply_defaults()
    return dict(bound.arguments)


def _programs(grid: Any, bound: dict[str, Any]) -> tuple[int, int, int]:
    if callable(grid):
        grid = grid(bound)
    try:
        x, y, z, *_ = map(operator.index, (grid[0], *grid[1:], 1, 1))
    except (TypeError, IndexError):
        raise InvalidInput(f"the grid is {grid!r}, and must be 1 to 3 whole numbers") from None
    return x, y, z


def _judge(compiled: Any, programs: tuple[int, int, int], args: tuple[Any, ...]) -> TritonResult:
    first = compiled._warpfit.fitted
    route = first.route(programs, first.stated(args))
    fitted = route.fitted
    return TritonResult(
        **vars(route.result),
        kernel=fitted.recipe.name,
        smem=fitted.compiled.metadata.shared,
        num_stages=fitted.num_stages,
    )


def _each_config(tuner: Any, args: Any, kwargs: dict[str, Any]) -> tuple[list[Any], Any]:
    """Launches each configuration that the autotuner would time, and leaves its choices alone.

    Returns the configurations that compiled, and the last compiled kernel.
    """
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    launched, compiled, failure = [], None, None
    try:
        for config in tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs:
            if config.pre_hook:
                config.pre_hook(tuner.nargs | kwargs | config.all_kwargs())
            try:
                compiled = tuner.fn.run(*args, **kwargs, **config.all_kwargs())
                launched.append(config.all_kwargs())
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError) as skipped:
                failure = skipped
    finally:
        tuner.nargs = None
    if failure and not launched:
        raise failure
    return launched, compiled
