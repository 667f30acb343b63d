"""Runs launch code with no GPU: Triton's JIT specialises and compiles, and nothing is loaded."""

from __future__ import annotations

import importlib.util
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime import Autotuner, JITFunction
from triton.runtime.driver import driver

from .. import _native
from .._devices import limits_of
from .._errors import InvalidInput
from .._native import Device
from .._result import TritonResult
from .caller import call_site
from .contract import contract_keys
from .fit import Recipe
from .gate import Log
from .hooks import seeing_every_compile
from .session import Session
from .verdicts import Verdict

_logger = logging.getLogger("warpfit")

#: The stream, the function, two kinds of metadata and two hooks stand between grid and arguments.
_LAUNCHERS_OWN = 6


class _Index(int):
    """Is 0 to the program. Triton keys its caches by it, and they stay apart from a live GPU's."""

    device = ""

    def __hash__(self) -> int:
        return hash(self.device)


class OfflineDriver:
    """As much of a Triton driver as compiling takes, and as programs ask of one."""

    def __init__(self, session: Session, pretends: bool) -> None:
        self.warpfit_device, self.warpfit_build = session.device, session.build
        self.utils = self
        self._target, self._pretends = session.target, pretends
        self._displaced = driver._active
        self._index = _Index()
        self._index.device = session.device.to_json()

    def get_current_target(self) -> Any:
        return self._target

    def get_current_device(self) -> int:
        return self._index

    def set_current_device(self, device: object) -> None:
        """All are alike."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda:0" if self._pretends else "cpu")

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Any:
        from triton.testing import do_bench

        return do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        """Nothing is timed."""

    def clear_cache(self, cache: object) -> None:
        """Nothing is timed."""

    def unload_module(self, module: object) -> None:
        """A live GPU's kernel may be collected during the dry run."""
        self._displaced.utils.unload_module(module)

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        limits = limits_of(self.warpfit_device)
        return {
            "arch": self.warpfit_device.arch,
            "max_num_regs": limits["registers_per_sm"],
            "max_shared_mem": limits["max_smem_per_block"],
            "max_threads_per_sm": limits["max_threads_per_sm"],
            "multiprocessor_count": limits["sm_count"],
            "warpSize": limits["lanes"],
        }


def new_session(
    device: Device, judged: Callable[[Verdict], None], say: Callable[[str], None]
) -> Session:
    if device.arch.startswith("gfx"):
        target = GPUTarget("hip", device.arch, device.lanes)
    else:
        target = GPUTarget("cuda", int(device.arch.removeprefix("sm_")), device.lanes)
    return Session(device, target, judged, say)


@contextmanager
def taking_launches(session: Session, pretends: bool) -> Iterator[None]:
    """Within it, every Triton launch of the process goes to `session`."""
    untuned = []

    def run(jit: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        return session.launch(jit, args, kwargs, grid, warmup)

    def run_tuned(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(tuner, "best_config"):
            untuned.append(tuner)
        return session.launch_tuned(tuner, args, kwargs)

    def load(compiled: Any) -> None:
        if not hasattr(compiled, "_warpfit_build"):
            # It comes from `triton.compile`.
            recipe = Recipe.of_compiled(compiled, session.device, contract_keys())
            compiled._warpfit_build = session.build(recipe)
        build = compiled._warpfit_build

        def launcher(x: int, y: int, z: int, *rest: Any) -> None:
            session.launch_compiled(build, (x, y, z), rest[_LAUNCHERS_OWN:])

        if compiled._run is None:
            undo.callback(setattr, compiled, "_run", None)
            compiled._run = launcher
            compiled.n_regs, compiled.n_spills = _native.registers_of(compiled.kernel), 0
            compiled.n_max_threads = limits_of(session.device)["max_threads_per_block"]

    session.raises_expected = pretends
    offline = OfflineDriver(session, pretends)
    with ExitStack() as undo:
        undo.callback(lambda: [vars(tuner).pop("best_config", None) for tuner in untuned])
        undo.callback(session.stop)
        for owner, name, value in [
            (driver, "_active", offline),
            (driver, "_default", offline),
            (JITFunction, "run", run),
            (Autotuner, "run", run_tuned),
            (CompiledKernel, "_init_handles", load),
        ]:
            undo.enter_context(mock.patch.object(owner, name, value))
        undo.enter_context(seeing_every_compile())
        undo.enter_context(without_needing_torch())
        if pretends and not knobs.runtime.interpret:
            # Projects turn the interpreter on for their tests, and it compiles nothing.
            undo.enter_context(mock.patch.dict(vars(knobs.runtime), interpret=False))
        yield


@contextmanager
def dry_run(device: Device, pretend: bool, allow_empty: bool) -> Iterator[list[TritonResult]]:
    results: list[TritonResult] = []
    session = new_session(
        device,
        lambda verdict: None if verdict.chosen.spare else results.append(verdict.result),
        lambda progress: _logger.warning("warpfit: %s", progress),
    )
    with ExitStack() as stack:
        if pretend and importlib.util.find_spec("torch"):
            from .._torch.pretence import pretending
            from .._torch.values import note_launch

            log = Log("*")

            def guessed() -> None:
                session.guessed_at = call_site()

            def unseen(operator: str) -> None:
                log.once(f"not checked: the launches of the compiled operator {operator}")

            stack.enter_context(pretending(device, guessed, unseen))
            session.launching = note_launch
        stack.enter_context(taking_launches(session, pretend))
        yield results
    if not results and not allow_empty:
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
