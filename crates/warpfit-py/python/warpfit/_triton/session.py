"""Takes the launches of a dry run, and judges each once its kernels are compiled."""

from __future__ import annotations

import functools
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from triton.runtime import JITFunction
from triton.runtime.errors import OutOfResources

from .. import _native
from .._errors import InvalidInput
from .._native import Device
from .._planner import encode
from .._result import Dim3
from . import refusals
from .builds import Build
from .caller import call_site, expected_errors
from .fit import Recipe, fit
from .verdicts import Attempt, Call, Config, Verdict, judge
from .workers import Workers

_tritons_run = JITFunction.run
_REMEMBERED_CALLS = 4096


class _Tuning(threading.local):
    """The configuration that a thread's autotuner is trying, and its launches so far."""

    config: Config | None = None
    attempts: list[Attempt] | None = None


class Session:
    """`judged` is given each verdict in the order of the launches, and `say` any progress."""

    def __init__(
        self,
        device: Device,
        target: Any,
        judged: Callable[[Verdict], None],
        say: Callable[[str], None],
    ) -> None:
        self.device, self.target, self._judged = device, target, judged
        #: Whether a launch returns only when it has been judged.
        self.waits = True
        #: Whether a launch raises the target's error where the program is written to handle it.
        self.raises_expected = False
        #: The rules that are switched off for every kernel.
        self.allowed: list[str] = []
        #: Whether to leave out the kernel of this name.
        self.ignores: Callable[[str], bool] = lambda name: False
        #: Is given the arguments of each launch.
        self.launching: Callable[[Any], None] = lambda arguments: None
        self.guessed_at: str | None = None
        #: How many the program has made, judged or not.
        self.launches = 0
        self.workers = Workers(say)
        self._tuning = _Tuning()
        self._judge = functools.lru_cache(_REMEMBERED_CALLS)(_judge_and_record)
        self._lacking = functools.cache(functools.partial(refusals.of_option, target))
        self._begin()

    def _begin(self) -> None:
        self._process, self._lock = os.getpid(), threading.RLock()
        self._pending: deque[Call] = deque()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self._process != os.getpid():
            # A fork of the program may end without notice, so it keeps nothing for later.
            self._begin()
            self.workers.disown()
            self.waits = True
        with self._lock:
            yield

    def build(self, recipe: Recipe) -> Build:
        allow = list(dict.fromkeys([*recipe.contract["allow"], *self.allowed]))
        recipe = replace(recipe, contract=recipe.contract | {"allow": allow})
        return Build(recipe, self.target, self.workers)

    def launch(self, jit: Any, args: Any, kwargs: dict[str, Any], grid: Any, warmup: bool) -> Any:
        """Stands in for `JITFunction.run`."""
        if not warmup and not self._tuning.attempts:
            self.launching((args, kwargs))
        if self.ignores(jit.__name__):
            self.launches += 1
            return None
        options = {name: own for name, own in kwargs.items() if name not in jit.arg_names}
        lacking = {name: self._lacking(name, _hashable(own)) for name, own in options.items()}
        kept = {name: own for name, own in kwargs.items() if not lacking.get(name)}
        with self._locked():
            build = _tritons_run(jit, *args, grid=grid, warmup=True, **kept)
            if build is None:
                return None
            build.resume(self.workers)
            if not warmup or build.finish().fitted is None:
                bound = _bound(jit, args, kwargs)
                programs = (1, 1, 1) if warmup else _programs(grid, bound)
                refused = tuple(filter(None, lacking.values()))
                self._take(Attempt(build, programs, _integers(bound.values()), refused))
            is_at_hand = warmup or (self.waits and self._tuning.attempts is None)
            return build.fitted.compiled if is_at_hand and build.fitted else Promised(self, build)

    def launch_tuned(self, tuner: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Stands in for `Autotuner.run`: launches each configuration that it would time."""
        outer, tuning = self._tuning.attempts, self._tuning
        attempts = tuning.attempts = [] if outer is None else outer
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        try:
            configs = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs
            kernels = []
            for config, label in zip(configs, _labels(configs), strict=True):
                tuning.config = Config(config.all_kwargs(), label)
                if config.pre_hook:
                    config.pre_hook(tuner.nargs | kwargs | config.all_kwargs())
                kernels.append(tuner.fn.run(*args, **kwargs, **config.all_kwargs()))
        finally:
            tuner.nargs, tuning.config, tuning.attempts = None, None, outer
        if attempts and outer is None:
            with self._locked():
                self._submit(attempts)
        if configs and not hasattr(tuner, "best_config"):
            # Programs read it to size their next launch.
            tuner.best_config = configs[0]
        kernel = kernels[0] if kernels else None
        is_at_hand = self.waits and isinstance(kernel, Promised) and outer is None
        return kernel.at_hand() if kernel and is_at_hand else kernel

    def launch_compiled(self, build: Build, grid: Any, args: tuple[Any, ...]) -> None:
        """A launch that does not pass through the JIT."""
        self.launching(args)
        if not self.ignores(build.recipe.name):
            with self._locked():
                self._take(Attempt(build, _programs(grid, {}), _integers(args)))

    def finish(self, build: Build) -> Build:
        with self._locked():
            return build.finish()

    def settle(self, wait: bool = True) -> Verdict | None:
        """Judges the launches so far, or those that need no waiting. Returns the last verdict."""
        verdict = None
        with self._locked():
            self.workers.poll()
            while self._pending:
                call = self._pending[0]
                if not wait and not all(attempt.build.is_ready for attempt in call.attempts):
                    break
                verdict = self._judge(replace(call, attempts=tuple(map(_built, call.attempts))))
                self._pending.popleft()
                self._judged(verdict)
        return verdict

    def stop(self) -> None:
        """Ends the compiles. What is left is then judged without them."""
        with self._locked():
            self.workers.stop()

    def _take(self, attempt: Attempt) -> None:
        if self._tuning.attempts is None:
            self._submit([attempt])
        else:
            self._tuning.attempts.append(replace(attempt, config=self._tuning.config))

    def _submit(self, attempts: list[Attempt]) -> None:
        self.launches += 1
        expected = frozenset(expected_errors() if self.raises_expected else ())
        self._pending.append(Call(tuple(attempts), call_site(), self.guessed_at, expected))
        verdict = self.settle(wait=self.waits or bool(expected))
        if expected and verdict and verdict.chosen.spare:
            if verdict.chosen.refusals:
                # The worker's error did not end it, so it is safe to raise here too.
                fit(verdict.chosen.attempt.build.recipe)
            first = verdict.result.violations[0]
            raise OutOfResources(first.requested, first.limit, first.rule)


class Promised:
    """Stands in for a compiled kernel, which is waited for only if the program looks into it."""

    def __init__(self, session: Session, build: Build) -> None:
        self._session, self._build = session, build

    def at_hand(self) -> Any:
        fitted = self._session.finish(self._build).fitted
        return fitted.compiled if fitted else self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or (compiled := self.at_hand()) is self:
            raise AttributeError(
                f"`{self._build.recipe.name}` did not compile, and has no `{name}`"
            )
        return getattr(compiled, name)

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        return lambda *args, stream=None: self._session.launch_compiled(self._build, grid, args)


def _judge_and_record(call: Call) -> Verdict:
    verdict = judge(call)
    launched = (own.attempt for own in verdict.shown if not own.spare)
    for attempt in launched if _native.is_recording() else ():
        recipe, fitted = attempt.build.recipe, attempt.build.fitted
        keys = fitted.written_keys(attempt.programs) if fitted else recipe.keys()
        keys = {"grid": attempt.programs, "args": attempt.args, "site": call.site} | keys
        _native.record(encode(keys), recipe.device)
    return verdict


def _built(attempt: Attempt) -> Attempt:
    fitted = attempt.build.finish().fitted
    return replace(attempt, args=fitted.stated(attempt.args or ()) if fitted else None)


def _integers(values: Any) -> tuple[Any, ...]:
    """The arguments without anything that would keep a tensor alive."""
    return tuple(
        _integers(own) if isinstance(own, tuple) else own if isinstance(own, int) else None
        for own in values
    )


def _hashable(value: object) -> object:
    return value if isinstance(value, int | str | tuple) else None


def _labels(configs: list[Any]) -> list[str]:
    """Each configuration, by what tells it from the others."""
    each = [{name: str(own) for name, own in config.all_kwargs().items()} for config in configs]
    names = {name for own in each for name in own if own[name] != each[0].get(name)}
    return [
        ", ".join(f"{name}={value}" for name, value in own.items() if name in names or not names)
        for own in each
    ]


def _bound(jit: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    bound = jit.signature.bind(*args, **{k: v for k, v in kwargs.items() if k in jit.arg_names})
    bound.apply_defaults()
    return dict(bound.arguments)


def _programs(grid: Any, bound: dict[str, Any]) -> Dim3:
    if callable(grid):
        grid = grid(bound)
    try:
        x, y, z, *_ = map(operator.index, (grid[0], *grid[1:], 1, 1))
    except (TypeError, IndexError):
        raise InvalidInput(f"the grid is {grid!r}, and must be 1 to 3 whole numbers") from None
    if min(x, y, z) < 0:
        raise InvalidInput(f"the grid is {grid!r}, and must not be negative")
    return x, y, z
