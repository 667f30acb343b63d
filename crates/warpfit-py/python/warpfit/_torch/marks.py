"""What only warpfit knows of a tensor. It is kept on the storage, which views share."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any

import torch

#: A place is the index of a pretended GPU, or this.
HOST = -1


@dataclass
class Mark:
    place: int = HOST
    #: Nothing computed the values: a kernel would have, or they were too many.
    is_unknown: bool = False


class _Call(threading.local):
    """Where the call that Python is making puts what it creates."""

    #: By its `device` argument.
    stated: int | None = None
    #: For want of one, by its tensors.
    inherited: int = HOST


call = _Call()


def mark_of(tensor: Any) -> Mark:
    """The mark, which may be changed. That of a tensor with no storage of its own is not kept."""
    try:
        return mark_of_storage(torch._C.TensorBase.untyped_storage(tensor))
    except (RuntimeError, NotImplementedError):
        return Mark()


def mark_of_storage(storage: Any) -> Mark:
    mark: Mark = vars(storage).get("_warpfit") or vars(storage).setdefault("_warpfit", Mark())
    return mark


def place_of(device: Any, current: int) -> int | None:
    """The place that a `device` argument names, unless it is another kind, such as `meta`."""
    if isinstance(device, int):
        return int(device)
    device = torch.device(device)
    if device.type == "cuda":
        return current if device.index is None else int(device.index)
    return HOST if device.type == "cpu" else None
