"""The two verbs."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _devices, _native
from ._devices import DeviceLike, DevicesLike
from ._errors import InvalidInput
from ._native import Device
from ._result import Result, from_json

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keys import Keys

Verb = Callable[[str, Device, Sequence[Device], _native.Code | None], str]


def check(device: DeviceLike, *, also: DevicesLike = None, **keys: Unpack[Keys]) -> Result:
    """Judges a launch as written. The keywords are the keys of `warpfit check --batch`.

    >>> check("mi300x", grid=4096, num_warps=32).violations[0].rule
    'threads-per-block'
    """
    return ask(_native.check, keys, _devices.device(device), _devices.several(also))


def plan(device: DeviceLike, *, also: DevicesLike = None, **keys: Unpack[Keys]) -> Result:
    """Repairs a launch within its contract. The keywords are the keys of `warpfit plan --batch`.

    A refusal is a result too: `Result.raise_if_refused` turns it into an exception.

    >>> plan("h100", grid=(8, 70_000), block=256, indexing=("direct", "stride")).launches[0].grid
    (8, 65535, 1)
    """
    return ask(_native.plan, keys, _devices.device(device), _devices.several(also))


def ask(
    verb: Verb,
    keys: Mapping[str, object],
    device: Device,
    also: Sequence[Device] = (),
    code: _native.Code | None = None,
) -> Result:
    result: Result = from_json(Result, json.loads(verb(encode(keys), device, also, code)))
    return result


def encode(keys: Mapping[str, object]) -> str:
    """The keys as a batch line."""

    def member(key: str, value: object) -> str:
        try:
            return f"{json.dumps(key)}: {json.dumps(value, default=_plain, allow_nan=False)}"
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"`{key}`: {error}") from None

    return "{" + ", ".join(member(key, value) for key, value in keys.items()) + "}"


def _plain(value: Any) -> object:
    """Admits NumPy's and PyTorch's numbers and arrays, and any other collection."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    return operator.index(value)
