"""Devices by name, from a file, or as PyTorch or Triton reports them."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from collections.abc import Iterable
from typing import Any, Protocol

from ._errors import InvalidInput
from ._native import Device


class _TorchDevice(Protocol):
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...


class _TritonTarget(Protocol):
    @property
    def backend(self) -> str: ...
    @property
    def arch(self) -> int | str: ...
    @property
    def warp_size(self) -> int: ...


DeviceLike = Device | str | os.PathLike[str] | _TorchDevice | _TritonTarget
DevicesLike = DeviceLike | Iterable[DeviceLike] | None


def device(which: DeviceLike = "live") -> Device:
    """Finds a device.

    `which` is a catalogue name such as `mi300x` or `sm_86`, the path of a device file, a
    `torch.device`, a Triton `GPUTarget`, or `live` for the current GPU. `live:1` and `cuda:1` are
    the second GPU.
    """
    if isinstance(which, Device):
        return which
    if isinstance(which, os.PathLike):
        return Device._find(os.path.abspath(which))
    if isinstance(which, str) or hasattr(which, "type"):
        live = re.fullmatch(r"(?:live|cuda)(?::(\d+))?", str(which).strip().lower())
        if live:
            return _live(int(live[1]) if live[1] else None)
        if not isinstance(which, str):
            raise InvalidInput(f"`{which}` is not a GPU: name one, such as h100 or mi300x")
        return Device._find(which)
    if arch := _arch_of(which):
        return Device._queried(arch, arch, which.warp_size, None, None)
    raise InvalidInput(f"{which!r} is not a device: name one, such as h100, mi300x or live")


def devices() -> list[str]:
    """The catalogue's names: products, then architectures."""
    return Device._catalogue()


def several(which: DevicesLike) -> list[Device]:
    if which is None:
        return []
    if isinstance(which, str):
        which = [name.strip() for name in which.split(",") if name.strip()]
    return [device(one) for one in which] if isinstance(which, Iterable) else [device(which)]


def limits_of(device: Device) -> dict[str, Any]:
    """The keys of a device file. An architecture gets the SMs of its largest product."""
    return _limits_in(device.to_json())


@functools.cache
def _limits_in(text: str) -> dict[str, Any]:
    file = json.loads(text)
    alike = (own for own in map(Device._find, devices()) if own.arch == file["arch"])
    count = file["limits"].get("sm_count") or max((own.sm_count or 1 for own in alike), default=1)
    return dict(file["limits"], sm_count=count)


def from_triton(driver: Any, index: Any) -> Device | None:
    """The current device of a Triton driver, unless it is neither CUDA's nor HIP's."""
    if known := _dry_run_device(driver):
        return known
    target = driver.get_current_target()
    arch = _arch_of(target)
    if arch is None:
        return None
    # Triton refuses a kernel by its own figure for shared memory, so that figure is the limit.
    reported = driver.utils.get_device_properties(index)
    torch = sys.modules.get("torch")
    is_torchs_index = torch and driver.get_current_device is torch.cuda.current_device
    name = torch.cuda.get_device_name(index) if torch and is_torchs_index else arch
    smem, sm_count = reported["max_shared_mem"], reported.get("multiprocessor_count")
    return Device._queried(name or arch, arch, target.warp_size, smem, sm_count)


def _dry_run_device(driver: object) -> Device | None:
    return getattr(driver, "warpfit_device", None)


def _arch_of(target: Any) -> str | None:
    prefix = {"cuda": "sm_", "hip": ""}.get(getattr(target, "backend", ""))
    return None if prefix is None else f"{prefix}{target.arch}"


def _live(index: int | None) -> Device:
    drivers = getattr(sys.modules.get("triton.runtime.driver"), "driver", None)
    found = (
        _dry_run_device(getattr(drivers, "_active", None))
        or _from_torch(index)
        or _from_active_driver(index)
    )
    if found is None:
        which = "GPU" if index is None else f"GPU {index}"
        raise InvalidInput(
            f"neither PyTorch nor Triton finds a live {which}: name a device, such as h100"
        )
    return found


def _from_torch(index: int | None) -> Device | None:
    try:
        import torch
    except ImportError:
        return None
    if not torch.cuda.is_available() or (index or 0) >= torch.cuda.device_count():
        return None
    reported = torch.cuda.get_device_properties(
        torch.cuda.current_device() if index is None else index
    )
    if torch.version.hip:
        arch, smem = reported.gcnArchName, getattr(reported, "shared_memory_per_block", None)
    else:
        arch = f"sm_{reported.major}{reported.minor}"
        smem = getattr(reported, "shared_memory_per_block_optin", None)
    lanes = getattr(reported, "warp_size", None)
    return Device._queried(reported.name or arch, arch, lanes, smem, reported.multi_processor_count)


def _from_active_driver(index: int | None) -> Device | None:
    try:
        from triton.runtime.driver import driver

        active = driver.active
    except (ImportError, RuntimeError):
        return None
    current = active.get_current_device()
    return from_triton(active, current) if index in (None, current) else None
