"""A tensor with no memory."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, SupportsIndex

from ._errors import InvalidInput


@dataclass(frozen=True)
class _Dtype:
    """What Triton reads of a `torch.dtype`."""

    name: str
    itemsize: int

    @staticmethod
    def named(name: str) -> _Dtype:
        name = name.removeprefix("torch.")
        if name in ("bool", "int1"):
            return _Dtype(name, 1)
        bits = re.fullmatch(r"(?:b?float|fp|bf|u?int|[iu])(8|16|32|64)(?:_?e\w+)?", name)
        if bits is None:
            raise InvalidInput(f"`{name}` is not a type with a width, such as float16 or int64")
        return _Dtype(name, int(bits[1]) // 8)

    def __str__(self) -> str:
        return self.name


class FakeTensor:
    """A contiguous tensor with no memory, for `compile_for` and `dry_run` without PyTorch.

    Triton specialises it as it would a real one: on its type, on whether it is aligned to 16
    bytes, and on AMD on whether it is under 2 GiB. `dtype` is a name such as `float16`, or a
    PyTorch or Triton type. A view that starts `offset` elements into its storage may be unaligned.

    >>> FakeTensor("float16", (4096, 512)).stride()
    (512, 1)
    """

    def __init__(
        self, dtype: object, shape: SupportsIndex | Iterable[SupportsIndex], *, offset: int = 0
    ) -> None:
        self.dtype: Any = dtype if hasattr(dtype, "is_floating_point") else _Dtype.named(str(dtype))
        self.shape = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
        if min((*self.shape, offset)) < 0:
            raise InvalidInput(f"the shape {self.shape} and offset {offset} must not be negative")
        self._offset = offset

    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def element_size(self) -> int:
        """The bytes of one element."""
        return int(self.dtype.itemsize)

    def stride(self, axis: int | None = None) -> Any:
        """The stride of one axis in elements, or a tuple of them all."""
        strides = tuple(math.prod(self.shape[at + 1 :]) for at in range(len(self.shape)))
        return strides if axis is None else strides[axis]

    def data_ptr(self) -> int:
        """An address with the tensor's alignment."""
        return self._offset * self.element_size()

    def ptr_range(self) -> int:
        """The bytes of its storage."""
        return (self._offset + self.numel()) * self.element_size()

    def __repr__(self) -> str:
        return f"FakeTensor({self.dtype}, {self.shape}, offset={self._offset})"
