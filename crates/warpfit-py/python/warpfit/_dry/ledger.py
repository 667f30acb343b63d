"""What each process of a dry run has seen, in a file of its own that is whole at any time."""

from __future__ import annotations

import hashlib
import json
import os
import threading
import uuid
import weakref
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._planner import encode

if TYPE_CHECKING:
    from .._triton.fit import Fitted
    from .._triton.verdicts import Judged, Verdict

#: Of more failing configurations than this, only the first is named.
_CONFIGURATIONS = 3


class Ledger:
    """A line is a kind and a value, or the number of an earlier line that has happened again."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._process = folder, 0
        self._code: weakref.WeakKeyDictionary[Fitted, Any] = weakref.WeakKeyDictionary()

    def note(self, kind: str, value: object) -> None:
        if self._process != os.getpid():
            self._process, self._lock = os.getpid(), threading.Lock()
            self._path = self._folder / f"{uuid.uuid4().hex}.ledger"
            self._numbers: dict[bytes, int] = {}
        line = json.dumps([kind, value]).encode()
        key = hashlib.blake2b(line, digest_size=16).digest()
        with self._lock:
            known = self._numbers.get(key)
            self._numbers.setdefault(key, len(self._numbers))
            # The folder is gone if this process has outlived the run.
            with suppress(FileNotFoundError), open(self._path, "ab") as file:
                file.write((line if known is None else b"%d" % known) + b"\n")

    def note_verdict(self, verdict: Verdict) -> None:
        failing = [own for own in verdict.shown if own.result.violations and own.attempt.config]
        self.note("call", [self._launch(own, failing) for own in verdict.shown])

    def _launch(self, judged: Judged, failing: list[Judged]) -> dict[str, Any]:
        result, fitted, config = judged.result, judged.fitted, judged.attempt.config
        unread = fitted and fitted.reading.unread
        fails_in = config and f"it fails in the configuration ({config.label})"
        if len(failing) > _CONFIGURATIONS:
            fails_in = fails_in if judged is failing[0] else None
            fails_in = fails_in and f"{fails_in}, and in {len(failing) - 1:,} more"
        notes = [
            result.adjustments and f"it is portable: {'; '.join(map(str, result.adjustments))}",
            unread and f"index-width is unchecked: {unread}",
            result.violations and fails_in,
        ]
        return {
            "query": encode(judged.keys),
            "code": self._code_of(fitted) if fitted and fitted.reading.code else None,
            "uncompiled": [refusal.keys() for refusal in judged.refusals],
            "advice": judged.advice,
            "spare": judged.spare,
            "note": "; ".join(str(note) for note in notes if note) or None,
            "doubt": result.undecided,
        }

    def _code_of(self, fitted: Fitted) -> Any:
        from .._triton.ptx import code_of

        if fitted not in self._code:
            image = code_of(fitted.compiled)
            path = self._folder / f"{hashlib.sha256(image).hexdigest()}-{os.getpid()}.ptx"
            if self._folder.exists():
                path.write_bytes(image)
            symbol, names = fitted.compiled.metadata.name, fitted.reading.names
            self._code[fitted] = {"path": str(path), "symbol": symbol, "names": names}
        return self._code[fitted]


@dataclass
class Seen:
    """All the ledgers of a run."""

    launches: list[dict[str, Any]] = field(default_factory=list)
    #: The distinct values of each other kind, in order.
    notes: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))


def read(folder: Path) -> Seen:
    counts: Counter[str] = Counter()
    for path in sorted(folder.glob("*.ledger"), key=os.path.getctime):
        distinct: list[str] = []
        with open(path, encoding="utf-8") as file:
            # A process that was killed may have left half a line.
            for line in (line for line in file if line.endswith("\n")):
                distinct += [line] if line.startswith("[") else []
                counts[line if line.startswith("[") else distinct[int(line)]] += 1
    seen = Seen()
    for line, count in counts.items():
        kind, value = json.loads(line)
        if kind == "call":
            # An autotuned call is one launch, however many configurations it has.
            seen.launches += [own | {"count": 0 if at else count} for at, own in enumerate(value)]
        else:
            seen.notes[kind].append(value)
    return seen
