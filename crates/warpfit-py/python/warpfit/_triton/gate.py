"""Puts a gate before the launcher of a compiled kernel, and handles what the gate turns aside."""

from __future__ import annotations

import contextlib
import functools
import logging
import operator
import re
import threading
from typing import Any

from triton.runtime.errors import OutOfResources

from .. import _native
from .._children import note_checked
from .._planner import encode
from .._result import Dim3, Refused, Result
from .caller import call_site
from .fit import Fitted, Route, Stated

_logger = logging.getLogger("warpfit")
_loading = threading.RLock()
_REMEMBERED_GRIDS = 1024
_HOW_TO_SETTLE = "; warpfit.dry_run tells what it takes there"


class LaunchRefused(Refused, OutOfResources):
    """It is Triton's error too, so that the autotuner and existing handlers skip the launch."""

    def __init__(self, result: Result, kernel: str | None = None) -> None:
        super().__init__(result, kernel)
        self.required, self.name = self.requested, self.rule


class Log:
    """Says each thing about one kernel once."""

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self._said: set[str] = set()

    def once(self, message: str, key: str | None = None) -> None:
        if (key or message) not in self._said:
            self._said.add(key or message)
            _logger.warning("warpfit: kernel `%s`: %s", self._kernel, message)

    def once_for_any_size(self, message: str, line: int | None = None) -> None:
        self.once(message, re.sub(r"\b\d[\d,]*\b", "", message) + str(line))


class Judge:
    """Judges, logs and records the launches of a fitted kernel on a live GPU."""

    def __init__(self, fitted: Fitted, log: Log) -> None:
        self.fitted = fitted
        self._log = log
        self._route = functools.lru_cache(_REMEMBERED_GRIDS)(self._judge)
        self._record_once = functools.lru_cache(_REMEMBERED_GRIDS)(self._record)

    def refusal(self, result: Result) -> LaunchRefused:
        """The error for a kernel that no grid can launch."""
        self._record(None, None)
        return LaunchRefused(result, self.fitted.recipe.name)

    def introduce(self, fitted: Fitted) -> None:
        """Logs what holds for every launch of one of the kernel's builds."""
        for adjustment in fitted.adjustments:
            self._log.once(f"{adjustment} on {fitted.recipe.device.name}")
        if fitted.reading.unread:
            self._log.once(f"index-width is unchecked: {fitted.reading.unread}")
        self._warn_of_code(fitted.ask(_native.check, fitted.compiled_keys(), None))

    def admit(self, programs: Dim3, args: tuple[Any, ...]) -> Route:
        """The way to make a launch. It raises if there is none."""
        if _native.is_recording():
            self._record_once(programs, self.fitted.stated(args))
        route = self._route(programs, None)
        if not route.result.violations and route.fitted.may_wrap(route.programs, args):
            route = self._route(programs, route.fitted.stated(args))
        if route.result.violations:
            raise LaunchRefused(route.result, self.fitted.recipe.name)
        return route

    def _judge(self, programs: Dim3, args: Stated | None) -> Route:
        route, device = self.fitted.route(programs, args), self.fitted.recipe.device
        if route.result.violations:
            return route
        self._warn_of_code(route.result)
        if targets := self._extra_targets():
            keys = self._keys_elsewhere(route.fitted, programs)
            elsewhere = self.fitted.ask(_native.plan, keys, args, targets)
            if elsewhere.violations:
                return Route(route.fitted, programs, elsewhere)
            for warning in elsewhere.warnings:
                if warning.rule != "empty-grid" and not warning.help:
                    hint = _HOW_TO_SETTLE if warning.rule == "shared-memory" else ""
                    self._log.once_for_any_size(f"{warning}{hint}")
        for adjustment in route.result.adjustments:
            if adjustment.field == "grid":
                self._log.once_for_any_size(f"{adjustment} on {device.name}")
        if route.result.undecided:
            self._log.once_for_any_size(f"not checked: {route.result.undecided}")
        return route

    def _keys_elsewhere(self, build: Fitted, programs: Dim3 | None) -> dict[str, Any]:
        return self.fitted.written_keys(programs) | {"smem": build.compiled.metadata.shared}

    def _warn_of_code(self, result: Result) -> None:
        for warning in result.warnings:
            if warning.help:
                self._log.once_for_any_size(str(warning), warning.line)

    def _extra_targets(self) -> list[_native.Device]:
        return [*self.fitted.recipe.also, *_native.extra_targets()]

    def _record(self, programs: Dim3 | None, args: Stated | None) -> None:
        if _native.is_recording():
            keys = self.fitted.written_keys(programs) | {"args": args, "site": call_site()}
            _native.record(encode(keys), self.fitted.recipe.device)


class Gated(Judge):
    """A fitted kernel, which gets its gate when Triton loads it."""

    def __init__(self, fitted: Fitted, log: Log) -> None:
        super().__init__(fitted, log)
        self._launchers: dict[Fitted, Any] = {}
        fitted.compiled._init_handles = self._load

    def _load(self) -> None:
        fitted, recipe = self.fitted, self.fitted.recipe
        with _loading:
            launcher = self._launcher(fitted)
            keys, targets = encode(fitted.compiled_keys()), self._extra_targets()
            elsewhere = (encode(self._keys_elsewhere(fitted, None)), targets) if targets else None
            fitted.compiled._run = _native.Gate(
                keys, recipe.device, fitted.reading.code, launcher, self._detour, elsewhere
            )
            # Not through `vars`, after which Python reads each of its attributes more slowly.
            with contextlib.suppress(AttributeError):
                del fitted.compiled._init_handles
        note_checked()

    def _launcher(self, fitted: Fitted) -> Any:
        """Triton's own launcher, after loading the kernel."""
        with _loading:
            if fitted not in self._launchers:
                type(fitted.compiled)._init_handles(fitted.compiled)
                self._launchers[fitted] = fitted.compiled._run
                self.introduce(fitted)
            return self._launchers[fitted]

    def _detour(
        self, x: int, y: int, z: int, stream: Any, function: Any, metadata: Any, *rest: Any
    ) -> Any:
        # The launch's metadata and two hooks come first.
        route = self.admit((operator.index(x), operator.index(y), operator.index(z)), rest[3:])
        launcher = self._launcher(route.fitted)
        if route.fitted is not self.fitted:
            function, metadata = (
                route.fitted.compiled.function,
                route.fitted.compiled.packed_metadata,
            )
        return launcher(*route.programs, stream, function, metadata, *rest)
