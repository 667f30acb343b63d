"""The two verbs."""

from __future__ import annotations

import json
import operator
import os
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


def check(
    device: DeviceLike,
    *,
    also: DevicesLike = None,
    from_: str | os.PathLike[str] | None = None,
    kernel: str | None = None,
    **keys: Unpack[Keys],
) -> Result:
    """Judges a launch as written. The keywords are the keys of `warpfit check --batch`.

    `from_` is the key `from`: a compiled file or a Triton cache, whose `kernel` is read.

    >>> check("mi300x", grid=4096, num_warps=32).violations[0].rule
    'threads-per-block'
    """
    return _answer(False, device, also, from_, kernel, dict(keys))


def plan(
    device: DeviceLike,
    *,
    also: DevicesLike = None,
    from_: str | os.PathLike[str] | None = None,
    kernel: str | None = None,
    **keys: Unpack[Keys],
) -> Result:
    """Repairs a launch within its contract. The keywords are the keys of `warpfit plan --batch`.

    A refusal is a result too: `Result.raise_if_refused` turns it into an exception.

    >>> plan("h100", grid=(8, 70_000), block=256, indexing=("direct", "stride")).launches[0].grid
    (8, 65535, 1)
    """
    return _answer(True, device, also, from_, kernel, dict(keys))


def _answer(
    repairs: bool,
    device: DeviceLike,
    also: DevicesLike,
    path: object,
    kernel: object,
    keys: dict[str, object],
) -> Result:
    # A batch line that is passed with `**` has the key itself.
    if (stated := keys.pop("from", None)) is not None and path is not None:
        raise InvalidInput("`from` and `from_` are one key: state it once")
    path = stated if path is None else path
    if not isinstance(path, str | os.PathLike | None) or not isinstance(kernel, str | None):
        raise InvalidInput("`from_` is a path, and `kernel` is a name")
    file = None if path is None else os.fsdecode(path)
    targets = _devices.device(device), _devices.several(also)
    text = _native.answer(repairs, encode(keys), *targets, file, kernel)
    result: Result = from_json(Result, json.loads(text))
    return result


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
