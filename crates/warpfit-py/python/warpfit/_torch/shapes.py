"""What an operator returns, without computing it, in memory that nothing touches."""

from __future__ import annotations

import functools
import math
import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

#: From this size on, a tensor is address space only.
_MAPPED_BYTES = 2**18
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    #: For an output that is an argument, its position among the tensors.
    argument: int | None = None

    def numel(self) -> int:
        return math.prod(self.shape)

    def bytes(self) -> int:
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return 0 if 0 in self.shape else int((last + 1) * self.dtype.itemsize)


def each(kind: type, value: Any) -> Iterator[Any]:
    """Those of one type in a value, or in its tuples and lists."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, tuple | list):
        for own in value:
            yield from each(kind, own)


def _changed(kind: type, value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, tuple | list):
        parts = [_changed(kind, own, change) for own in value]
        return parts if isinstance(value, list) else tuple(parts)
    return value


def _frozen(value: Any) -> Any:
    """A key. It has each number's type, since 1 and 1.0 are equal and give other results."""
    if isinstance(value, torch.Tensor):
        return Layout(tuple(value.shape), value.stride(), value.dtype)
    if isinstance(value, tuple | list):
        return list, tuple(map(_frozen, value))
    return type(value), value


def _on_meta(frozen: Any) -> Any:
    if isinstance(frozen, Layout):
        return torch.empty_strided(frozen.shape, frozen.strides, dtype=frozen.dtype, device="meta")
    kind, value = frozen
    if kind is list:
        return list(map(_on_meta, value))
    return torch.device("meta") if kind is torch.device else value


#: The outputs of an operator whose shapes follow from its values, or that is called wrongly.
UNTOLD = object()


def outputs_of(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """What the operator returns, with a `Layout` for each tensor."""
    key = _frozen((args, tuple(kwargs.values())))
    try:
        return _outputs_of(op, key, tuple(kwargs), torch.get_default_dtype())
    except TypeError:
        return UNTOLD


@functools.lru_cache(2**16)
def _outputs_of(op: Any, key: Any, names: tuple[str, ...], default_dtype: object) -> Any:
    args, values = _on_meta(key)
    kwargs, tensors = dict(zip(names, values, strict=True)), [*each(torch.Tensor, [args, values])]
    if any(own.name == "device" and own.kwarg_only for own in op._schema.arguments):
        kwargs["device"] = torch.device("meta")
    elif not tensors:
        return UNTOLD
    try:
        result = op(*args, **kwargs)
    except Exception:
        return UNTOLD

    def described(own: Any) -> Layout:
        position = next((at for at, given in enumerate(tensors) if given is own), None)
        return Layout(tuple(own.shape), own.stride(), own.dtype, position)

    return _changed(torch.Tensor, result, described)


def made_up(outputs: Any, tensors: list[Any]) -> Any:
    """The outputs as zeros. Those that are among the operator's `tensors` stay as they are."""

    def made(layout: Layout) -> Any:
        if layout.argument is None:
            return _zeros(layout)
        given = tensors[layout.argument]
        return given if given.shape == layout.shape else given.set_(_zeros(layout))

    return _changed(Layout, outputs, made)


def _zeros(layout: Layout) -> Any:
    size = layout.bytes()
    if size < _MAPPED_BYTES:
        memory = torch.zeros(size, dtype=torch.uint8, device="cpu")
    else:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        memory = torch.frombuffer(mmap.mmap(-1, size, flags), dtype=torch.uint8)
    empty = torch.empty(0, dtype=layout.dtype, device="cpu")
    return empty.set_(memory.untyped_storage(), 0, layout.shape, layout.strides)
