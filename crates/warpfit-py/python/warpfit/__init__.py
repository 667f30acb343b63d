"""Checks and repairs GPU launch configurations, and makes Triton launches portable.

>>> import warpfit
>>> warpfit.plan(device="mi300x", grid=4096, num_warps=32).num_warps
16

PYTEST_DONT_REWRITE: `run -m pytest` imports this package before pytest can, which would warn.
"""

from ._cpp import get_include, get_library
from ._devices import DeviceLike, device, devices
from ._errors import Error, InvalidInput, UnsupportedTriton
from ._fake import FakeTensor
from ._native import VERSION, Device
from ._planner import check, plan
from ._portable import compile_for, disable, dry_run, enable, portable
from ._result import (
    Adjustment,
    Caution,
    Launch,
    PassedOver,
    Refused,
    Result,
    TritonResult,
    Violation,
)

__version__: str = VERSION

__all__ = [
    "Adjustment",
    "Caution",
    "Device",
    "DeviceLike",
    "Error",
    "FakeTensor",
    "InvalidInput",
    "Launch",
    "PassedOver",
    "Refused",
    "Result",
    "TritonResult",
    "UnsupportedTriton",
    "Violation",
    "check",
    "compile_for",
    "device",
    "devices",
    "disable",
    "dry_run",
    "enable",
    "get_include",
    "get_library",
    "plan",
    "portable",
]
