"""Runs PyTorch's operators for a pretended GPU.

Small tensors are computed on the CPU, since lengths and indices decide what is launched. Large
ones, and floats that a kernel was given, are unknown: they have their shapes and read as zeros.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .marks import HOST, Mark, call, mark_of
from .shapes import UNTOLD, Layout, each, made_up, outputs_of

aten = torch.ops.aten

MOST_FLOATS = 2**18
MOST_INTEGERS = 2**22
#: A blank tensor on the host takes no memory from this size on. It then cannot grow.
_HOST_BYTES = 2**28

#: Unknown values agree with anything, so that a test goes on to its later launches.
_AGREES = {aten.allclose, aten.equal}
_HOLDS = {aten.all, aten.eq, aten.le, aten.lt, aten.isclose, aten._is_all_true}

#: These give views, although their schemas do not say so.
_ALIASES = {aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes, aten.set_}
_UNINITIALISED = {
    aten.empty,
    aten.empty_like,
    aten.empty_permuted,
    aten.empty_strided,
    aten.new_empty,
    aten.new_empty_strided,
}
_BLANK = {*_UNINITIALISED, aten.zeros, aten.zeros_like}
_MASKED = {aten.index, aten._unsafe_index}
_OPERATORS = ("aten", "prims")
_PYTORCHS_OWN = (*_OPERATORS, "_c10d_functional", "profiler")
_PLAIN = torch.Tensor.__torch_dispatch__


class Values(TorchDispatchMode):
    """One thread's handler of operators."""

    supports_higher_order_operators = True

    def __init__(
        self,
        resume: Callable[[], AbstractContextManager[object]],
        guessed: Callable[[], None],
        unseen: Callable[[str], None],
    ) -> None:
        """`resume` brings the pretence back for Python code that an operator calls.

        `guessed` is told when the program reads an unknown integer, and `unseen` of a compiled
        operator, whose launches cannot be seen.
        """
        super().__init__()
        self._resume, self._guessed, self._unseen = resume, guessed, unseen

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if any(kind.__torch_dispatch__ is not _PLAIN for kind in types):
            return NotImplemented
        if not isinstance(op, torch._ops.OpOverload):
            # Such as flex attention, whose plain form is written in other operators.
            plain = op.py_kernels.get(torch._C.DispatchKey.CompositeExplicitAutograd)
            with self._resume() if plain else nullcontext():
                return (plain or op)(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            if _only_aliases(op):
                return op(*args, **kwargs)
            if op.overloadpacket in _MASKED:
                args = (args[0], [own for index in args[1] for own in self._positions(index)])
            tensors = [*each(torch.Tensor, (args, tuple(kwargs.values())))]
            marks = [mark_of(tensor) for tensor in tensors]
            place = _place(marks)
            if op.namespace in _OPERATORS or not _is_in_python(op):
                return self._run(op, args, kwargs, tensors, marks, place)
        # Such an operator is how a library wraps its Triton launches.
        key = torch._C.DispatchKey.CPU if place == HOST else torch._C.DispatchKey.CUDA
        with self._resume():
            return op.redispatch(torch._C.DispatchKeySet(key), *args, **kwargs)

    def _run(
        self, op: Any, args: Any, kwargs: Any, tensors: list[Any], marks: list[Mark], place: int
    ) -> Any:
        if _is_foreign(kwargs, tensors):
            return op(*args, **kwargs)
        inputs = [] if _takes_only_shapes(op) else tensors
        unknown = [own for own, mark in zip(inputs, marks, strict=False) if mark.is_unknown]
        if not unknown and place == HOST and all(mark.place == HOST for mark in marks):
            return _on_the_host(op, args, kwargs, tensors)
        if op.namespace == "c10d":
            return _collective(op, args, kwargs, tensors)
        if unknown and op.overloadpacket in _AGREES:
            return True
        if op is aten._local_scalar_dense.default:
            if unknown and not _is_float(args[0]) and args[0].dtype != torch.bool:
                self._guessed()
            return op(*args, **kwargs)
        if op.namespace not in _PYTORCHS_OWN:
            self._unseen(op.name())

        outputs = outputs_of(op, args, kwargs)
        is_small = all(map(_is_small, [*inputs, *each(Layout, outputs)]))
        is_computed = is_small and not any(map(_is_float, unknown))
        if outputs is UNTOLD:
            if unknown:
                self._guessed()
            result, is_computed = _by_data(op, args, kwargs), True
        elif is_computed:
            try:
                result = op(*args, **kwargs)
            except (RuntimeError, IndexError) as error:
                # The CPU lacks some operators and types, and made-up indices may be out of range.
                if not unknown and "implemented" not in f"{type(error)} {error}".lower():
                    raise
                is_computed = False
        if not is_computed:
            result = made_up(outputs, tensors)

        is_unknown = bool(unknown) or not is_computed
        for tensor in each(torch.Tensor, result):
            mark = mark_of(tensor)
            if any(mark is known for known in marks):
                continue
            mark.place, mark.is_unknown = place, is_unknown
            if is_computed and op.overloadpacket in _UNINITIALISED:
                # Garbage could become the size of a launch.
                tensor.untyped_storage().fill_(0)
            elif op.overloadpacket in _HOLDS and is_unknown and _is_small(tensor):
                if not is_computed or tensor.dim() == 0:
                    tensor.fill_(True)
        if is_unknown:
            _forget(op, args, kwargs)
        return result

    def _positions(self, index: Any) -> list[Any]:
        """A mask as indices, so that the shape of what it selects is known without selecting."""
        if index is None or index.dtype != torch.bool or index.dim() == 0 or not index.is_cpu:
            return [index]
        positions = _by_data(aten.nonzero.default, (index,), {})
        if mark_of(index).is_unknown:
            self._guessed()
            mark_of(positions).is_unknown = True
        return list(positions.unbind(1))


def note_launch(arguments: Any) -> None:
    """Makes unknown what a kernel may have written: floats, and integers that hold nothing yet."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        for tensor in _tensors_among(arguments):
            mark = mark_of(tensor)
            if tensor.is_cpu and not mark.is_unknown:
                is_data = _is_float(tensor) or not _is_small(tensor)
                mark.is_unknown = is_data or _is_all_zero(tensor)


def _is_all_zero(integers: Any) -> bool:
    # The CPU has few operators for unsigned types.
    signed = getattr(torch, f"int{8 * integers.element_size()}")
    return not integers.view(signed).count_nonzero()


def _tensors_among(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | dict):
        for own in value.values() if isinstance(value, dict) else value:
            yield from _tensors_among(own)
    # A tensor descriptor has a base.
    elif isinstance(tensor := getattr(value, "base", value), torch.Tensor):
        yield tensor


def _on_the_host(op: Any, args: Any, kwargs: dict[str, Any], tensors: list[Any]) -> Any:
    """The program's data stays real. A model's blank or random weights need not take memory."""
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    if is_random or op.overloadpacket in _BLANK:
        output = outputs_of(op, args, kwargs)
        if isinstance(output, Layout) and not _is_small(output):
            if _is_float(output) if is_random else output.bytes() >= _HOST_BYTES:
                result = made_up(output, tensors)
                mark_of(result).is_unknown = is_random
                return result
    return op(*args, **kwargs)


def _collective(op: Any, args: Any, kwargs: dict[str, Any], tensors: list[Any]) -> Any:
    """Only the sizes decide whether it is made, so that every rank decides alike."""
    if all(map(_is_small, tensors)):
        return op(*args, **kwargs)
    for tensor in each(torch.Tensor, args[0]):
        mark_of(tensor).is_unknown = True
    future = torch.futures.Future()
    future.set_result(args[0])
    done = torch._C._distributed_c10d._create_work_from_future(future).boxed()
    return (args[0], done) if len(op._schema.returns) == 2 else done


def _place(marks: list[Mark]) -> int:
    if call.stated is not None:
        return call.stated
    return max(mark.place for mark in marks) if marks else call.inherited


def _is_float(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating_point or tensor.dtype.is_complex)


def _is_small(tensor: Any) -> bool:
    return bool(tensor.numel() <= (MOST_FLOATS if _is_float(tensor) else MOST_INTEGERS))


def _is_foreign(kwargs: dict[str, Any], tensors: list[Any]) -> bool:
    """Whether the call is for another device, such as `meta`, or for another layout."""
    device = kwargs.get("device")
    return (
        (device is not None and device.type != "cpu")
        or kwargs.get("layout") not in (None, torch.strided)
        or any(not own.is_cpu or own.layout != torch.strided or own.is_nested for own in tensors)
    )


@functools.cache
def _only_aliases(op: Any) -> bool:
    return bool(op.is_view or torch.Tag.inplace_view in op.tags or op.overloadpacket in _ALIASES)


@functools.cache
def _takes_only_shapes(op: Any) -> bool:
    name = op.overloadpacket.__name__
    return bool(name.endswith("_like") or name.startswith("new_"))


def _is_in_python(op: Any) -> bool:
    name = op.name().replace("::", "/")
    keys = ("CUDA", "CompositeExplicitAutograd")
    return any(f"{name}/{key}" in torch.library._impls for key in keys)


def _forget(op: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """Makes unknown the arguments that the operator writes to."""
    for position, name in _written(op):
        for tensor in each(torch.Tensor, args[position] if args[position:] else kwargs.get(name)):
            mark_of(tensor).is_unknown = True


@functools.cache
def _written(op: Any) -> list[tuple[int, str]]:
    parameters = enumerate(op._schema.arguments)
    return [(at, own.name) for at, own in parameters if own.alias_info and own.alias_info.is_write]


def _by_data(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Runs the operator. A large unknown mask selects nothing, and need not be read to see that."""

    def is_blank(mask: Any) -> bool:
        return not _is_small(mask) and mark_of(mask).is_unknown

    if op is aten.nonzero.default and is_blank(args[0]):
        return args[0].new_empty((0, args[0].dim()), dtype=torch.long)
    if op is aten.masked_select.default and is_blank(args[1]):
        return args[0].new_empty(0)
    return op(*args, **kwargs)
