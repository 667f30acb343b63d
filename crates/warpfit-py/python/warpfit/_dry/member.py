"""One process's part in a dry run."""

from __future__ import annotations

import fnmatch
import functools
import math
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

from .._errors import Error, InvalidInput
from .._imports import after_import
from .._native import Device
from .._result import Result, TritonResult
from .._triton.caller import call_site, is_library
from .._triton.contract import contract_keys
from .._triton.support import require_triton
from .ledger import Ledger

if TYPE_CHECKING:
    from .._triton.session import Session
    from .._triton.verdicts import Verdict

_entered: list[Member] = []


def current() -> Member | None:
    return _entered[-1] if _entered else None


def has_too_many_warps(result: Result) -> bool:
    return any(violation.rule == "threads-per-block" for violation in result.violations)


@dataclass(frozen=True)
class Settings:
    #: Patterns of the kernels to leave out.
    ignore: list[str]
    #: The seconds that one compile may take.
    compile_limit: float | None
    #: The rules that are switched off. One entry may have several, with commas between them.
    allow: list[str]

    def __post_init__(self) -> None:
        self.allowed()
        if self.compile_limit is not None and not self.compile_limit > 0:
            raise InvalidInput(f"a compile limit of {self.compile_limit:g} s must be above 0")

    def allowed(self) -> list[str]:
        return [rule for entry in self.allow for rule in contract_keys(allow=entry)["allow"]]

    def ignores(self, kernel: str) -> bool:
        return any(fnmatch.fnmatchcase(kernel, pattern) for pattern in self.ignore)


class Member:
    """Takes over Triton and PyTorch when the program imports them, and notes what it sees."""

    def __init__(self, folder: Path, device: Device, settings: Settings, waits: bool) -> None:
        """A process that may end without notice `waits` for each launch to be judged."""
        self.ledger, self.device = Ledger(folder), device
        self._settings, self._waits = settings, waits
        self.session: Session | None = None
        #: Is given each result that the program would meet.
        self.listener: Callable[[TritonResult], None] = lambda result: None
        self._note_launch: Callable[[Any], None] = lambda arguments: None
        self._once = functools.cache(self.ledger.note)
        self._undo = ExitStack()
        self._progress: int | None = None

    def enter(self) -> None:
        with suppress(OSError):
            # pytest takes the real one away while a test runs.
            self._progress = os.dup(2)
            self._undo.callback(os.close, self._progress)
        _entered.append(self)
        self._undo.callback(_entered.remove, self)
        self._undo.callback(after_import("torch", self._take_torch))
        self._undo.callback(after_import("triton", self._take_triton))

    @property
    def launches(self) -> int:
        return self.session.launches if self.session else 0

    def leave(self) -> None:
        self._undo.close()

    def _say(self, progress: str) -> None:
        if self._progress is not None:
            with suppress(OSError):
                os.write(self._progress, f"warpfit: {progress}\n".encode())

    def _take_torch(self) -> None:
        from .._torch.pretence import pretending
        from .._torch.values import note_launch

        def guessed() -> None:
            site = call_site()
            self._once("guessed", site)
            if self.session:
                self.session.guessed_at = site

        unseen = functools.partial(self._once, "unseen")
        self._undo.enter_context(pretending(self.device, guessed, unseen))
        self._note_launch = note_launch

    def _take_triton(self) -> None:
        try:
            require_triton()
        except Error as error:
            self.ledger.note("broken", f"{sys.executable}: {error}")
            return
        from triton.runtime import JITFunction

        from .._triton.offline import new_session, taking_launches

        def define(jit: Any, *args: Any, define: Any = JITFunction.__init__, **kwargs: Any) -> None:
            define(jit, *args, **kwargs)
            self._note_kernel("defined", jit.fn)

        session = self.session = new_session(self.device, self._judged, self._say)
        session.waits, session.allowed = self._waits, self._settings.allowed()
        session.workers.seconds_allowed = self._settings.compile_limit or math.inf
        session.ignores = functools.cache(self._ignores)
        session.launching = lambda arguments: self._note_launch(arguments)
        self._undo.enter_context(taking_launches(session, pretends=True))
        self._undo.enter_context(mock.patch.object(JITFunction, "__init__", define))

    def _note_kernel(self, kind: str, function: Any) -> None:
        code, module = function.__code__, function.__module__ or ""
        if not is_library(module):
            place = os.path.abspath(code.co_filename), code.co_firstlineno
            self._once(kind, (function.__name__, module, *place))

    def _ignores(self, name: str) -> bool:
        is_ignored = self._settings.ignores(name)
        if is_ignored:
            self.ledger.note("ignored", name)
        return is_ignored

    def _judged(self, verdict: Verdict) -> None:
        self.ledger.note_verdict(verdict)
        if site := verdict.result.site:
            self._once("site", site)
            if any(has_too_many_warps(own.result) for own in verdict.shown):
                self._once("too wide", site)
        if source := verdict.chosen.attempt.build.recipe.source:
            self._note_kernel("launched", source.ast.fn.fn)
        if not verdict.chosen.spare:
            self.listener(verdict.result)
