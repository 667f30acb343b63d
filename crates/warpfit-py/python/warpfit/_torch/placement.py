"""Answers for "cuda" wherever Python names a device or asks for one. PyTorch sees the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device

from .marks import HOST, call, mark_of, place_of
from .shapes import each

Tensor = torch.Tensor

#: CUDA's autocast runs these in float32, and the CPU's leaves them as they are.
_AUTOCAST_TO_FLOAT = frozenset(
    "__pow__ __rdiv__ __rpow__ __rtruediv__ acos asin cosh cosine_similarity cumprod cumsum dist "
    "erfinv exp expm1 group_norm layer_norm log log10 log1p log2 log_softmax logsumexp norm "
    "normalize pdist pow reciprocal renorm rsqrt sinh softmax softmin softplus sum tan".split()
)


class Placement(TorchFunctionMode):
    """One thread's handler of PyTorch's Python functions."""

    def __init__(self, current_device: Callable[[], int], guessed: Callable[[], None]) -> None:
        super().__init__()
        self._current, self._guessed = current_device, guessed
        self._handlers: dict[Any, Callable[..., Any]] = {
            Tensor.device.__get__: _device,
            Tensor.is_cuda.__get__: lambda tensor: _place(tensor) != HOST,
            Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and _place(tensor) == HOST,
            Tensor.get_device: _place,
            Tensor.to: self._to,
            Tensor.cuda: self._cuda,
            Tensor.cpu: lambda tensor, **options: self._to(tensor, "cpu", **options),
            Tensor.type_as: lambda tensor, other: self._to(tensor, other),
            Tensor.type: self._type,
            Tensor.tolist: self._tolist,
            Tensor.pin_memory: lambda tensor, device=None: tensor,
            Tensor.is_pinned: lambda tensor, device=None: _place(tensor) == HOST,
            Tensor.record_stream: lambda tensor, stream: None,
            torch.as_tensor: self._as_tensor,
            torch.device: _with_cuda_for_an_index(torch.device),
            torch._C._nn._parse_to: _with_cuda_for_an_index(torch._C._nn._parse_to),
        }

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if handler := self._handlers.get(function):
            return handler(*args, **kwargs)
        return self._call(function, args, kwargs)

    def _call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        device = kwargs.get("device")
        if device is None and function in default_device._device_constructors():
            device = default_device.CURRENT_DEVICE
        stated = None if device is None else place_of(device, self._current())
        if stated is not None:
            kwargs = kwargs | {"device": "cpu"}
        if kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        # The data of `torch.tensor` can be a very long list.
        given = () if function is torch.tensor and isinstance(args and args[0], list) else args
        with torch._C.DisableTorchFunction():
            marks = [mark_of(tensor) for tensor in each(Tensor, [*given, *kwargs.values()])]
        inherited = max([HOST, *(mark.place for mark in marks)])
        with _placing(stated, inherited):
            if inherited != HOST and torch.is_autocast_enabled("cuda"):
                result = _autocast(function, args, kwargs)
            else:
                result = function(*args, **kwargs)
        # Tensors made from Python's data, and copies of a storage, come from no operator.
        place = inherited if stated is None else stated
        if place != HOST and isinstance(result, Tensor):
            with torch._C.DisableTorchFunction():
                mark = mark_of(result)
                if result.is_cpu and mark.place == HOST and not any(mark is own for own in marks):
                    mark.place = place
        return result

    def _to(self, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        other = args[0] if args else kwargs.get("tensor", kwargs.get("device"))
        if other is None or isinstance(other, torch.dtype):
            return self._call(Tensor.to, (tensor, *args), kwargs)
        place = place_of(_device(other) if isinstance(other, Tensor) else other, self._current())
        if place is None:
            return tensor.to(*args, **kwargs)
        if args and not isinstance(other, Tensor):
            args = ("cpu", *args[1:])
        elif "device" in kwargs:
            kwargs["device"] = "cpu"
        before = _place(tensor)
        with _placing(place, place):
            moved = tensor.to(*args, **kwargs)
            if place != before and moved is tensor:
                moved = tensor.clone()
        if place != before and moved.grad_fn is not None:
            moved.grad_fn.register_hook(lambda grads, _: tuple(_copied(g, before) for g in grads))
        return moved

    def _cuda(self, tensor: Any, device: Any = None, non_blocking: bool = False, **own: Any) -> Any:
        return self._to(tensor, "cuda" if device is None else device, **own)

    def _type(self, tensor: Any, dtype: Any = None, non_blocking: bool = False) -> Any:
        if dtype is None:
            name = tensor.type()
            return name if _place(tensor) == HOST else name.replace("torch.", "torch.cuda.")
        if isinstance(dtype, torch.dtype):
            return self._to(tensor, dtype)
        name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
        device = "cuda" if ".cuda." in name else "cpu"
        return self._to(tensor, device, getattr(torch, name.rpartition(".")[2]).dtype)

    def _tolist(self, tensor: Any) -> Any:
        if mark_of(tensor).is_unknown and not tensor.is_floating_point():
            self._guessed()
        return tensor.tolist()

    def _as_tensor(self, data: Any, dtype: Any = None, device: Any = None) -> Any:
        if isinstance(data, Tensor):
            return self._to(data, device=device, dtype=dtype)
        return self._call(torch.as_tensor, (data,), {"dtype": dtype, "device": device})


def _place(tensor: Any) -> int:
    with torch._C.DisableTorchFunction():
        return mark_of(tensor).place


def _device(tensor: Any) -> Any:
    place = _place(tensor)
    return tensor.device if place == HOST else torch.device("cuda", place)


def _with_cuda_for_an_index(function: Any) -> Callable[..., Any]:
    """A bare index means the accelerator, which a build for the CPU does not have."""

    def named(value: Any) -> Any:
        is_index = isinstance(value, int) and not isinstance(value, bool)
        return f"cuda:{int(value)}" if is_index else value

    def call_it(*args: Any, **kwargs: Any) -> Any:
        kwargs = {key: named(own) if key == "device" else own for key, own in kwargs.items()}
        return function(*map(named, args[:1]), *args[1:], **kwargs)

    return call_it


@contextmanager
def _placing(stated: int | None, inherited: int) -> Iterator[None]:
    outer = call.stated, call.inherited
    call.stated, call.inherited = stated, inherited
    try:
        yield
    finally:
        call.stated, call.inherited = outer


def _copied(gradient: Any, place: int) -> Any:
    with torch._C.DisableTorchFunction(), _placing(place, place):
        return None if gradient is None else gradient.clone()


def _autocast(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Types decide what Triton compiles, so they must be those of CUDA's autocast."""
    if getattr(function, "__name__", "") in _AUTOCAST_TO_FLOAT and kwargs.get("dtype") is None:
        halves = (torch.float16, torch.bfloat16)

        def widened(own: Any) -> Any:
            return own.float() if isinstance(own, Tensor) and own.dtype in halves else own

        args, kwargs = map(widened, args), {key: widened(own) for key, own in kwargs.items()}
    outer = torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")
    torch.set_autocast_enabled("cpu", True)
    torch.set_autocast_dtype("cpu", torch.get_autocast_dtype("cuda"))
    try:
        return function(*args, **kwargs)
    finally:
        torch.set_autocast_enabled("cpu", outer[0])
        torch.set_autocast_dtype("cpu", outer[1])
