"""The public face of the Triton support. Triton is imported only when one of these is called."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar, overload

from . import _devices
from ._devices import DeviceLike, DevicesLike
from ._errors import InvalidInput
from ._keys import Size, Words
from ._result import TritonResult
from ._triton.contract import contract_keys
from ._triton.support import require_triton

Kernel = TypeVar("Kernel")


@overload
def portable(kernel: Kernel, /) -> Kernel: ...
@overload
def portable(
    *, indexing: Words = None, granule: Size = None, allow: Words = None, also: DevicesLike = None
) -> Callable[[Kernel], Kernel]: ...
def portable(
    kernel: Any = None,
    /,
    *,
    indexing: Words = None,
    granule: Size = None,
    allow: Words = None,
    also: DevicesLike = None,
) -> Any:
    """Decorates a Triton kernel, plain or autotuned, so that its launches fit the live device.

    It lowers `num_warps` and `num_stages` as far as the device needs, and checks every grid. It
    reads the kernel's code for an index that would wrap. A launch that cannot be repaired raises
    `Refused`. The kernel is changed in place and returned.

    Args:
        indexing: `"stride"` promises that the kernel loops by `tl.num_programs(0)`, so that the
            grid may be capped on x. A sequence of `"direct"` and `"stride"` speaks of x, y and z.
            `"infer"` caps each axis on which the code is proved to stride.
        granule: A capped grid is a multiple of this many programs.
        allow: Rules to switch off: `threads-per-launch`, `index-width` or `contract`.
        also: Extra targets, on which each launch is judged too.
    """
    require_triton()
    from ._triton import hooks

    contract, targets = contract_keys(indexing, granule, allow), _devices.several(also)

    def decorate(kernel: Kernel) -> Kernel:
        hooks.guard(kernel, contract, targets)
        return kernel

    return decorate if kernel is None else decorate(kernel)


def enable(*, also: DevicesLike = None) -> None:
    """Treats every Triton kernel in the process as `portable`, those that have run already too.

    Args:
        also: Extra targets, besides those of `WARPFIT_ALSO`.
    """
    require_triton()
    from ._triton import hooks

    hooks.enable(_devices.several(also))


def disable() -> None:
    """Undoes `enable`. Decorated kernels stay portable."""
    if hooks := sys.modules.get(f"{__package__}._triton.hooks"):
        hooks.disable()


def dry_run(
    device: DeviceLike, *, pretend: bool = False, allow_empty: bool = False
) -> AbstractContextManager[list[TritonResult]]:
    """Within it, each Triton launch is compiled for `device` and judged, and nothing runs.

    It needs no GPU, and yields a list that gains one result a launch. A portable kernel is judged
    after its repairs, and any other as written. It affects every thread.

    Args:
        pretend: PyTorch believes in the device too, as under `python -m warpfit run --dry`.
        allow_empty: The block may launch nothing, as one that only imports does. Otherwise that
            raises `InvalidInput`, so that a test cannot pass by checking nothing.
    """
    require_triton()
    from ._triton import offline

    return offline.dry_run(_devices.device(device), pretend, allow_empty)


def compile_for(
    device: DeviceLike,
    kernel: Any,
    grid: Sequence[int] | Callable[[dict[str, Any]], Sequence[int]],
    /,
    *args: Any,
    **kwargs: Any,
) -> TritonResult:
    """Compiles and judges `kernel[grid](*args, **kwargs)` for `device`, with no GPU.

    Tensors may be PyTorch's on any device, `meta` included, or `FakeTensor`s.
    """
    if not hasattr(kernel, "run"):
        raise InvalidInput(f"{kernel!r} is not a Triton kernel")
    with dry_run(device) as results:
        kernel[grid](*args, **kwargs)
    return results[0]
