"""Puts the pretence into PyTorch, and takes it out again."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch

from .._errors import InvalidInput
from .._native import Device
from . import cuda
from .marks import HOST, mark_of_storage, place_of
from .placement import Placement
from .values import Values

#: What a build for the other vendor, or for the CPU, says that it was built with.
_ROCM, _CUDA = "7.0.0", "12.8"


@contextmanager
def pretending(
    device: Device, guessed: Callable[[], None], unseen: Callable[[str], None]
) -> Iterator[None]:
    """Holds for this thread, and for those that start within it. `Values` has the callbacks."""
    if not hasattr(torch, "accelerator"):
        raise InvalidInput(f"a dry run needs PyTorch 2.6 or later, and this is {torch.__version__}")
    gpus = cuda.Gpus()

    @contextmanager
    def modes() -> Iterator[None]:
        """PyTorch takes a mode off its stack while that handles a call, so this can nest."""
        with ExitStack() as stack:
            if not _holds(torch.overrides._get_current_function_mode_stack(), Placement):
                stack.enter_context(Placement(gpus.current, guessed))
            if not _holds(torch.utils._python_dispatch._get_current_dispatch_mode_stack(), Values):
                stack.enter_context(Values(modes, guessed, unseen))
            yield

    def within_modes(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with modes():
                return function(*args, **kwargs)

        return call

    def start(thread: Any, start: Any = threading.Thread.start) -> None:
        thread.run = within_modes(thread.run)
        start(thread)

    with ExitStack() as undo:

        def replace(owner: Any, name: str, value: Any) -> None:
            undo.enter_context(mock.patch.object(owner, name, value, create=True))

        # It loads the compiler, which must not see the pretence while it looks for a driver.
        undo.enter_context(torch.compiler.set_stance("force_eager"))
        _replace_versions(device, replace)
        _replace_devices(device, gpus, replace)
        _replace_neighbours(gpus, replace)
        replace(threading.Thread, "start", start)
        backward = within_modes(torch.autograd._engine_run_backward)
        replace(torch.autograd, "_engine_run_backward", backward)
        undo.enter_context(modes())
        yield


Replace = Callable[[Any, str, Any], None]


def _holds(stack: list[Any], kind: type) -> bool:
    return any(isinstance(mode, kind) for mode in stack)


def _replace_versions(device: Device, replace: Replace) -> None:
    is_amd, built = device.arch.startswith("gfx"), torch.version
    replace(built, "hip", (built.hip or _ROCM) if is_amd else None)
    replace(built, "rocm", (getattr(built, "rocm", None) or _ROCM) if is_amd else None)
    replace(built, "cuda", None if is_amd else built.cuda or _CUDA)


def _replace_devices(device: Device, gpus: cuda.Gpus, replace: Replace) -> None:
    own = torch.cuda
    modules = [own, own.graphs, own.memory, own.random, own.streams, torch.accelerator]
    for name, value in cuda.stand_ins(device, gpus).items():
        for module in modules:
            if hasattr(module, name):
                replace(module, name, value)
    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        replace(own.nvtx, name, cuda.nothing)
    for name in ("start", "stop"):
        replace(own.profiler, name, cuda.nothing)
    replace(torch, "Stream", cuda.Stream)
    replace(torch, "Event", cuda.Event)
    replace(torch.backends.cuda, "is_built", lambda: True)
    replace(torch._C, "_get_accelerator", lambda check=False: torch.device("cuda"))
    replace(torch._C, "_cuda_getDevice", gpus.current)
    replace(torch._C, "_cuda_getCurrentRawStream", lambda index: 0)


def _replace_neighbours(gpus: cuda.Gpus, replace: Replace) -> None:
    """What else takes a device: generators, saved tensors, the profiler and process groups."""
    real = torch.Generator

    class AnyGenerator(type(real)):  # type: ignore[misc]
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real)

    def generator(cls: type, device: Any = "cpu") -> Any:
        index = gpus.index_of(device)
        return real(device) if index == HOST else cuda.Generator.on(index)

    replace(torch, "Generator", AnyGenerator("Generator", (real,), {"__new__": generator}))

    def saved_on(storage: Any) -> str | None:
        place = mark_of_storage(storage).place
        return None if place == HOST else f"cuda:{place}"

    def restored(storage: Any, location: str) -> Any:
        if not location.startswith("cuda"):
            return None
        mark_of_storage(storage).place = place_of(location, gpus.current()) or 0
        return storage

    kinds = torch.serialization._package_registry
    replace(torch.serialization, "_package_registry", [(0, saved_on, restored), *kinds])

    begin = torch.autograd.profiler.profile.__init__

    @functools.wraps(begin)
    def profile_the_host(*args: Any, **kwargs: Any) -> None:
        kwargs.pop("use_cuda", None)
        begin(*args, **kwargs | {"use_cpu": True, "use_device": None})

    replace(torch.autograd.profiler.profile, "__init__", profile_the_host)

    if torch.distributed.is_available():
        join = torch.distributed.init_process_group

        @functools.wraps(join)
        def join_by_gloo(backend: object = None, *args: Any, **kwargs: Any) -> Any:
            return join("gloo", *args, **kwargs | {"device_id": None})

        replace(torch.distributed, "init_process_group", join_by_gloo)
