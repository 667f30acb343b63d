"""One specialisation of a kernel in a dry run, which is compiled while the program goes on."""

from __future__ import annotations

import functools
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import triton
from triton import knobs
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.runtime.cache import get_cache_manager

from . import refusals
from .advice import advise, tile_of
from .code import Reading
from .fit import Fitted, Recipe, Source, fit
from .ptx import front_end
from .refusals import Refusal
from .workers import Job, Workers

_SETTINGS = ("TRITON_", "AMDGCN_", "DISABLE_", "PTXAS_")
_UNREAD, _ADVICE = "warpfit-unread.txt", "warpfit-advice.txt"


class Build:
    """A worker puts it into Triton's cache, and this process then takes it from there."""

    def __init__(self, recipe: Recipe, target: Any, workers: Workers) -> None:
        self._target = target
        self.recipe = replace(recipe, compile=_in_this_environment(recipe.compile))
        self._label = f"`{recipe.name}` with {recipe.num_warps} warps, {recipe.num_stages} stages"
        self._label += "".join(f", {name}={side}" for name, side in tile_of(recipe).items())
        self._notes = None
        if recipe.source:
            key = [triton.__version__, recipe.device.to_json(), recipe.source.key]
            key += [recipe.is_portable, get_cache_invalidating_env_vars()]
            self._notes = get_cache_manager(hashlib.sha256(f"warpfit {key}".encode()).hexdigest())
        self._begin(workers)

    def _begin(self, workers: Workers) -> None:
        self._workers, self._is_finished = workers, False
        self.fitted: Fitted | None = None
        self.refusal: Refusal | None = None
        #: Why there is neither.
        self.doubt: str | None = None
        self._job: Job | None = None
        # What has compiled before needs no worker.
        if self._notes and self._noted(_UNREAD) is None:
            _hash_the_compiler(self._target)
            self._job = workers.add(self._label, self._compile)

    def resume(self, workers: Workers) -> None:
        """Triton's JIT keeps a build for later dry runs, also one that was cut short."""
        if self._job and (self._job.cut_short or self.doubt) and workers is not self._workers:
            self._begin(workers)
        elif self.is_ready:
            self._workers = workers

    @property
    def is_ready(self) -> bool:
        return self._job is None or self._job.is_done

    def finish(self) -> Build:
        """Waits for the worker."""
        if self._is_finished:
            return self
        job = self._job and self._workers.finish(self._job)
        if job is None:
            self._load(self._noted(_UNREAD))
        elif job.results[:1] == [None]:
            unfinished = f"its compile to PTX {job.cut_short or 'crashed'}"
            self._load(job.results[1] if job.results[1:] else unfinished)
            if self._notes and not job.cut_short:
                unread = self.fitted.reading.unread if self.fitted else None
                self._notes.put((unread or "").encode(), _UNREAD)
        elif mishap := job.cut_short or next((r for r in job.results if isinstance(r, str)), None):
            self.doubt = f"its compile {mishap}, so only its grid and warps were judged"
        else:
            cause = refusals.with_output(next(iter(job.results), None), job, self._target)
            self.refusal = self._blamed(cause)
        self._is_finished = True
        return self

    @functools.cached_property
    def advice(self) -> str | None:
        """What fits in place of a build that takes too much memory."""
        fitted = self.fitted
        if fitted is None or self._notes is None:
            return None
        if known := self._noted(_ADVICE):
            return known

        def search() -> str | None:
            # In the real cache, `warpfit port` would take the attempts for the program's kernels.
            with tempfile.TemporaryDirectory() as knobs.cache.dir:
                return advise(fitted)

        advice: str | None = self._in_a_worker(f"smaller builds of `{self.recipe.name}`", search)
        if advice:
            self._notes.put(advice.encode(), _ADVICE)
        return advice

    def mark_spare(self, name: str | None) -> None:
        """Tells `warpfit port`, in Triton's cache, whether the program passes over this build."""
        if self.fitted:
            cache, file = get_cache_manager(self.fitted.compiled.hash), "warpfit-spare.txt"
            if name is None or cache.get_file(file) is None:
                cache.put((name or "").encode(), file)

    def _noted(self, name: str) -> str | None:
        path = self._notes.get_file(name) if self._notes else None
        return Path(path).read_text("utf-8") if path else None

    def _compile(self) -> Iterator[Refusal | str | None]:
        """Gives the refusal, or what else went wrong, or None and why the code cannot be read."""
        try:
            fitted = fit(self.recipe)
        except (OSError, MemoryError) as error:
            # That is no fault of the kernel.
            yield f"failed on this machine ({type(error).__name__}: {error})"
            return
        except Exception as error:
            yield self._refusal_of(error)
            return
        yield None
        yield fitted.reading.unread or ""

    def _refusal_of(self, error: Exception) -> Refusal:
        jit = self.recipe.source and self.recipe.source.ast.fn
        return refusals.of_error(error, jit, self._target)

    def _load(self, unread: str | None) -> None:
        try:
            self.fitted = fit(self.recipe)
        except Exception as error:
            self.refusal = self._refusal_of(error)
            return
        compiled = self.fitted.compiled
        compiled._warpfit_build = self
        if foreign := refusals.of_foreign_code(dict.get(compiled.asm, "ttgir", ""), self._target):
            self.refusal = self._blamed(foreign)
        if unread:
            self.fitted.reading = Reading(compiled, unread)

    def _blamed(self, cause: Refusal) -> Refusal:
        """The other vendor's code with its line in this copy of the source, or else `cause`."""

        def search(source: Source) -> Refusal | None:
            module, *_ = front_end(source.ast, self._target, vars(source.options))
            return refusals.of_foreign_code(str(module), self._target)

        source = self.recipe.source
        found = source and self._in_a_worker(self._label, functools.partial(search, source))
        return replace(found, errors=cause.errors) if found else cause

    def _in_a_worker(self, label: str, work: Callable[[], Any]) -> Any:
        """What `work` returns, or None if it fails."""
        job = self._workers.finish(self._workers.add(label, lambda: iter([work()])))
        return next(iter(job.results), None)


def _in_this_environment(compile: Callable[..., Any]) -> Callable[..., Any]:
    """Tests set Triton's variables for one launch, and it is compiled after they have gone on."""

    def settings() -> dict[str, str]:
        return {name: os.environ[name] for name in os.environ if name.startswith(_SETTINGS)}

    def adopt(wanted: dict[str, str]) -> None:
        for name in settings().keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(wanted)

    then = settings()

    def compile_as_then(*changes: Any) -> Any:
        now = settings()
        adopt(then)
        try:
            return compile(*changes)
        finally:
            adopt(now)

    return compile_as_then


@functools.cache
def _hash_the_compiler(target: Any) -> None:
    """Triton does this once in a process, and each worker would otherwise do it again."""
    triton.runtime.cache.triton_key()
    triton.compiler.make_backend(target).hash()
