"""Compiles in forked processes: side by side, and so that a crash of LLVM ends only one."""

from __future__ import annotations

import contextlib
import contextvars
import faulthandler
import gc
import io
import math
import os
import pickle
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from typing import Any, NoReturn

#: Work gives its results one by one, so that those before a crash are kept.
Work = Callable[[], Iterator[Any]]

SECONDS_BETWEEN_PROGRESS = 10.0
_MOST_AT_ONCE = 16
_INTERRUPTED = "was interrupted"


class Job:
    """Work that waits, runs or is done."""

    def __init__(self, label: str, work: Work) -> None:
        self.label, self.started, self._work = label, 0.0, work
        self.results: list[Any] = []
        #: All that it printed.
        self.output = ""
        #: The signal that ended it.
        self.signal: int | None = None
        #: Why it was not left to finish.
        self.cut_short: str | None = None
        self.is_done = False

    def start(self) -> None:
        if not hasattr(os, "fork"):
            self.results, self.is_done = list(self._work()), True
            return
        self._files = [tempfile.TemporaryFile(buffering=0) for _ in range(2)]
        self._owner, self.started = os.getpid(), time.monotonic()
        self._ended, alive = os.pipe()
        with warnings.catch_warnings():
            # The child only compiles, and so needs none of the program's threads.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._process = os.fork()
        if self._process == 0:
            self._be_the_worker()
        os.close(alive)

    def fileno(self) -> int:
        """Is readable once the process has ended."""
        return self._ended

    def _be_the_worker(self) -> NoReturn:
        work, (results, output) = self._work, self._files
        try:
            import resource

            # Collecting a live tensor or kernel would call the driver, which a fork must not.
            gc.disable()
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            for stream in (1, 2):
                os.dup2(output.fileno(), stream)
            sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", write_through=True)
            contextvars.Context().run(lambda: [results.write(pickle.dumps(r)) for r in work()])
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)

    def collect(self) -> None:
        # A fork of the program inherits the job, and must leave the files' positions alone.
        results, output = (
            os.pread(f.fileno(), os.fstat(f.fileno()).st_size, 0) for f in self._files
        )
        self.output, pickled = output.decode(errors="replace"), io.BytesIO(results)
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.results.append(pickle.load(pickled))
        with contextlib.suppress(ChildProcessError):
            status = os.waitpid(self._process, 0)[1]
            self.signal = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
        if self.signal in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL) and not self.cut_short:
            self.cut_short = f"was ended by {signal.Signals(self.signal).name}"
        for file in self._files:
            file.close()
        os.close(self._ended)
        self.is_done = True

    def stop(self, reason: str) -> None:
        self.cut_short = reason
        if self.started and self._owner == os.getpid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process, signal.SIGKILL)
            self.collect()
        self.is_done = True


class Workers:
    """Runs as many jobs at once as there are processors, and tells `say` what takes long."""

    def __init__(self, say: Callable[[str], None]) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
        self._most, self._say = min(cores, _MOST_AT_ONCE), say
        #: A job that takes longer is stopped.
        self.seconds_allowed = math.inf
        self._waiting: deque[Job] = deque()
        self._running: list[Job] = []
        self._finished = 0
        self._said_at: float | None = None
        self._is_stopped = False

    def add(self, label: str, work: Work) -> Job:
        job = Job(label, work)
        self._waiting.append(job)
        self.poll()
        return job

    def finish(self, job: Job) -> Job:
        """Lets it go first, and waits for it."""
        if not job.is_done and job not in self._running:
            with contextlib.suppress(ValueError):
                self._waiting.remove(job)
            self._waiting.appendleft(job)
        while not job.is_done:
            self.poll(1.0)
        return job

    def poll(self, seconds: float = 0.0) -> None:
        """Starts what there is room for, and collects what ends within that time."""
        self._start()
        if not self._running:
            return
        ended = wait([job.fileno() for job in self._running], seconds)
        now = time.monotonic()
        for job in self._running:
            if job.fileno() in ended:
                job.collect()
            elif now - job.started > self.seconds_allowed:
                job.stop(f"took more than {self.seconds_allowed:g} s")
        self._finished += sum(job.is_done for job in self._running)
        self._running = [job for job in self._running if not job.is_done]
        self._start()
        self._said_at = self._said_at or now
        if self._running and now - self._said_at >= SECONDS_BETWEEN_PROGRESS:
            self._said_at, oldest = now, self._running[0]
            left = len(self._running) + len(self._waiting)
            self._say(
                f"{self._finished:,} compiled, {left:,} to go; "
                f"{max(now - oldest.started, 0):.0f} s on {oldest.label}"
            )

    def stop(self) -> None:
        """Ends every job, and each that is added later."""
        self._is_stopped = True
        while self._running:
            self._running.pop().stop(_INTERRUPTED)
        self._start()

    def disown(self) -> None:
        """For a fork of the program, which does only the work that it comes to need."""
        self._waiting.clear()

    def _start(self) -> None:
        while self._waiting and len(self._running) < self._most:
            job = self._waiting.popleft()
            if self._is_stopped:
                job.stop(_INTERRUPTED)
            else:
                job.start()
            self._running += [] if job.is_done else [job]
