"""A dry run as a whole: it gathers its processes' ledgers into the report and the exit status."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from .. import _children, _native
from .._errors import InvalidInput
from .._native import Device
from .._planner import ask
from .._triton.support import require_triton
from . import ledger
from .member import Member, Settings, has_too_many_warps
from .unreached import Kernel, Reach, unreached

FAILS, COULD_NOT_RUN, NOTHING_JUDGED, INTERRUPTED = 1, 2, 3, 130

_EXAMPLES = 3
_NEVER_SEEN = (
    "launches that are not Triton's: PyTorch's own, those of compiled extensions, and the kernels "
    "that torch.compile generates",
    "sizes and branches that this run did not reach; headroom assumes that one axis grows in "
    "proportion",
)


@dataclass(frozen=True)
class Outcome:
    report: _native.Report
    status: int
    #: Why a report could not be written.
    errors: list[str]


class Run:
    """It is in force from its creation until `finish`."""

    def __init__(self, device: Device, reports: Sequence[str], settings: Settings) -> None:
        self._device, self._settings = device, settings
        for path in reports:
            _native.probe_report(path)
        # The program may change its folder.
        self._reports = [os.path.join(os.getcwd(), path) for path in reports]
        self._undo = ExitStack()
        # Triton's own functions become interpreted ones when it is imported.
        if interpret := os.environ.pop("TRITON_INTERPRET", None):
            self._undo.callback(os.environ.__setitem__, "TRITON_INTERPRET", interpret)
        require_triton()
        self._folder = self._undo.enter_context(_children.inheriting([device], vars(settings)))
        self._start = os.getcwd()
        self.member = Member(self._folder, device, settings, waits=False)
        self.member.enter()
        self._undo.callback(self.member.leave)

    def close(self) -> None:
        """Ends it with no report."""
        self._undo.close()

    def finish(self, status: int) -> Outcome:
        """`status` is the program's own. 1 is taken for a comparison that failed."""
        with self._undo:
            gaps = [f"whatever the program left out: it ended with status {status}"] * bool(status)
            if session := self.member.session:
                if status == INTERRUPTED:
                    session.stop()
                try:
                    session.settle()
                except KeyboardInterrupt:
                    status = INTERRUPTED
                    session.stop()
                    session.settle()
            self.member.leave()
            seen = ledger.read(self._folder)
            report = self._report(seen, gaps)
        errors = [error for path in self._reports if (error := _write(report, path))]
        if report.fails:
            status = FAILS
        elif status in (0, 1):
            is_broken = errors or seen.notes["broken"]
            status = COULD_NOT_RUN if is_broken else 0 if report.fits else NOTHING_JUDGED
        return Outcome(report, status, errors)

    def _report(self, seen: ledger.Seen, gaps: list[str]) -> _native.Report:
        notes = seen.notes
        defined, launched = ([Kernel(*own) for own in notes[k]] for k in ("defined", "launched"))
        reach = Reach(defined, launched, notes["site"], notes["too wide"])

        @functools.cache
        def is_too_wide(warps: int) -> bool:
            return has_too_many_warps(ask(_native.check, {"num_warps": warps}, self._device))

        missed = unreached(self._start, reach, self._settings.ignores, is_too_wide)
        for kind, what in [
            ("broken", "what could not run"),
            ("stopped", "the rest of each test that stopped early, as kernels compute nothing"),
            ("guessed", "what depends on integers that nothing computed, which read as 0"),
            ("unseen", "the launches of compiled operators"),
        ]:
            if found := [str(own) for own in notes[kind]]:
                more = f"; and {len(found) - _EXAMPLES:,} more" if found[_EXAMPLES:] else ""
                gaps.append(f"{what}: {'; '.join(found[:_EXAMPLES])}{more}")
        run = {"launches": seen.launches, "ignored": notes["ignored"], **missed}
        return _native.Report(self._device, json.dumps(run | {"gaps": [*gaps, *_NEVER_SEEN]}))


def _write(report: _native.Report, path: str) -> str | None:
    """Why it could not be written."""
    try:
        report.write(path)
    except InvalidInput as error:
        return str(error)
    return None
