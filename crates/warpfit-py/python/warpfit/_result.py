"""The JSON result of `warpfit check` and `warpfit plan`, as objects."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from . import _native
from ._errors import Error

Dim3 = tuple[int, int, int]


@dataclass(frozen=True, kw_only=True)
class _Located:
    """Where the kernel's code shows something, if it has line information."""

    file: str | None = None
    line: int | None = None
    #: The text of that line, if the file was found.
    source_line: str | None = None

    def _shown(self, **launch: str | None) -> str:
        """`launch` may have the `kernel` and the `site`."""
        return _native.show(isinstance(self, Violation), vars(self) | launch)

    def __str__(self) -> str:
        return self._shown()


@dataclass(frozen=True, kw_only=True)
class Violation(_Located):
    """A broken rule: which, both numbers, and what would fit."""

    rule: str
    requested: int
    limit: int
    message: str
    help: str
    note: str | None = None
    axis: str | None = None
    device: str
    variant: str | None = None


@dataclass(frozen=True, kw_only=True)
class Caution(_Located):
    """A warning: something that breaks no rule, but may be wrong."""

    rule: str
    message: str
    #: The cure, for what the kernel's code shows.
    help: str | None = None


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    """One change to the launch as written. `from_` is the JSON key `from`."""

    rule: str
    field: str
    axis: str | None = None
    from_: int | str
    to: int | str

    def __str__(self) -> str:
        name = f"{self.field}.{self.axis}" if self.axis else self.field
        old, new = (f"{v:,}" if isinstance(v, int) else f"`{v}`" for v in (self.from_, self.to))
        return f"adjusted[{self.rule}]: {name} {old} → {new}"


# A keyword can be an attribute for `getattr`.
setattr(Adjustment, "from", property(lambda adjustment: adjustment.from_))


@dataclass(frozen=True, kw_only=True)
class Launch:
    """One launch of a plan. The grid and the offset are in blocks, and the block is in threads."""

    grid: Dim3
    block: Dim3
    smem: int
    offset: Dim3


@dataclass(frozen=True, kw_only=True)
class PassedOver:
    """A variant that was not taken, and why."""

    name: str
    reason: str
    violations: list[Violation]


@dataclass(frozen=True, kw_only=True)
class Result:
    """What `check` or `plan` says. Each attribute is a key of the command line's JSON result."""

    verdict: str
    device: str
    violations: list[Violation]
    warnings: list[Caution]
    unchecked: list[str]
    #: Why the kernel's code did not settle `index-width`.
    gap: str | None = None
    undecided: str | None
    num_warps: int | None
    needs_recompile: bool
    variant: str | None
    passed_over: list[PassedOver]
    blocks_per_sm: int | None
    limited_by: str | None
    launch_count: int
    launches: list[Launch]
    adjustments: list[Adjustment]

    @property
    def ok(self) -> bool:
        """Whether the verdict is `fits`, `repaired` or `empty`. It is also the truth value."""
        return self.verdict in ("fits", "repaired", "empty")

    def __bool__(self) -> bool:
        return self.ok

    def raise_if_refused(self) -> None:
        """Raises `Refused` unless the result is `ok`."""
        if not self.ok:
            raise Refused(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON result, as `json.loads` would give it."""
        plain: dict[str, Any] = _plain(self)
        return plain

    def __str__(self) -> str:
        return self._text()

    def _text(self, subject: str = "", **launch: str | None) -> str:
        """A verdict follows the `subject`, and each finding names the `launch`."""
        lines = [own._shown(**launch) for own in self.violations]
        if self.undecided:
            lines.append(f"{subject}unknown: {self.undecided}")
        if self.ok:
            unchecked = f"; not checked: {', '.join(self.unchecked)}" if self.unchecked else ""
            lines.append(f"{subject}{self.verdict} on {self.device}{unchecked}")
            if self.gap:
                lines.append(f"  note: index-width is unchecked: {self.gap}")
        warnings = (own._shown(**launch) for own in self.warnings)
        return "\n".join([*lines, *map(str, self.adjustments), *warnings])


@dataclass(frozen=True, kw_only=True)
class TritonResult(Result):
    """The result for one launch of a Triton kernel that was compiled for the device.

    For an autotuned kernel it is that of the first configuration that is `ok`, or else of the
    first, and `configs` has one result for each. A configuration whose failure Triton's autotuner
    would not catch comes before them all.
    """

    kernel: str
    #: The exact bytes of shared memory.
    smem: int
    num_stages: int
    #: The autotune configuration, as `triton.Config.all_kwargs` gives it.
    config: dict[str, Any] | None = None
    configs: list[TritonResult] = field(default_factory=list, repr=False)
    #: The line that launches it, such as `ops.py:41`.
    site: str | None = None

    def __str__(self) -> str:
        site = f" at {self.site}" if self.site else ""
        return self._text(f"kernel `{self.kernel}`{site}: ", kernel=self.kernel, site=self.site)

    def raise_if_refused(self) -> None:
        """Raises `Refused`, with the kernel's name, unless the result is `ok`."""
        if not self.ok:
            raise Refused(self, self.kernel)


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
        if not self.kernel:
            return str(self.result)
        site = self.result.site if isinstance(self.result, TritonResult) else None
        return f"kernel `{self.kernel}`: {self.result._text(site=site)}"

    def __reduce__(self) -> tuple[type[Refused], tuple[object, ...]]:
        return type(self), self.args


_LISTS: dict[str, type] = {
    "violations": Violation,
    "warnings": Caution,
    "passed_over": PassedOver,
    "launches": Launch,
    "adjustments": Adjustment,
}


def from_json(kind: type, json: dict[str, Any]) -> Any:
    """Builds one of the classes above from its JSON object."""

    def convert(key: str, value: Any) -> Any:
        if key in _LISTS:
            return [from_json(_LISTS[key], item) for item in value]
        return tuple(value) if kind is Launch and isinstance(value, list) else value

    return kind(**{"from_" if k == "from" else k: convert(k, v) for k, v in json.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not is_dataclass(value):
        return value
    plain = {f.name.rstrip("_"): _plain(getattr(value, f.name)) for f in fields(value)}
    optional = {"gap", "source_line", "help", *(["axis"] if isinstance(value, Adjustment) else [])}
    return {key: own for key, own in plain.items() if own is not None or key not in optional}
