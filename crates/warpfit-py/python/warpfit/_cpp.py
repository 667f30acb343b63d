"""Where the wheel has the C and C++ interfaces."""

from __future__ import annotations

from pathlib import Path

from ._errors import Error


def _installed(part: str) -> str:
    path = Path(__file__).resolve().parent / part
    if not path.exists():
        raise Error(f"{path} is missing: only a wheel for Linux has it, and no editable install")
    return str(path)


def get_include() -> str:
    """The folder that holds `warpfit/launch.hpp`, `warpfit/planner.h` and `warpfit.h`."""
    return _installed("include")


def get_library() -> str:
    """The static library that those headers need, for an extension's `extra_objects`."""
    return _installed("lib/libwarpfit.a")
