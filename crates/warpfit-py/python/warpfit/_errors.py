"""What warpfit raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._result import Result


class Error(Exception):
    """The base of every warpfit error."""


class InvalidInput(Error, ValueError):
    """A key, a value or a device name has no meaning."""


class UnsupportedTriton(Error, RuntimeError):
    """Triton is missing, or is a version whose launches warpfit cannot be sure to see."""


class Refused(Error):
    """A launch breaks a rule, and no allowed repair cures it.

    `rule`, `requested` and `limit` are those of the first violation, and `result` has them all.
    They are None if the verdict is `unknown`.
    """

    def __init__(self, result: Result, kernel: str | None = None) -> None:
        first = result.violations[0] if result.violations else None
        self.args = (result, kernel)
        self.result = result
        self.kernel = kernel
        self.rule = first.rule if first else None
        self.requested = first.requested if first else None
        self.limit = first.limit if first else None

    def __str__(self) -> str:
        return f"kernel `{self.kernel}`: {self.result}" if self.kernel else str(self.result)

    def __reduce__(self) -> tuple[type[Refused], tuple[object, ...]]:
        return type(self), self.args
