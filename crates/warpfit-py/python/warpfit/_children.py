"""Carries a run into the Python processes that the program starts."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ._errors import Error
from ._imports import after_import
from ._native import Device

_FOLDER = "WARPFIT_RUN_FOLDER"
_SETTINGS, _CHECKED = "settings.json", "checked"


@contextlib.contextmanager
def inheriting(devices: Sequence[Device], dry: dict[str, Any] | None = None) -> Iterator[Path]:
    """Yields a folder that the processes share. `devices` are the extra targets, or the dry one."""
    outer = {name: os.environ.get(name) for name in (_FOLDER, "PYTHONPATH")}
    owner, temporary = os.getpid(), tempfile.mkdtemp(prefix="warpfit-")
    folder = Path(temporary).absolute()
    for position, device in enumerate(devices):
        (folder / f"device-{position}.json").write_text(device.to_json(), "utf-8")
    (folder / _SETTINGS).write_text(json.dumps({"devices": len(devices), "dry": dry}), "utf-8")
    startup = str(Path(__file__).with_name("_startup"))
    os.environ[_FOLDER] = str(folder)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, outer["PYTHONPATH"]]))
    try:
        yield folder
    finally:
        # A fork of the program that ends by `sys.exit` comes through here too.
        if owner == os.getpid():
            shutil.rmtree(folder, ignore_errors=True)
        for name, value in outer.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def join() -> None:
    """Does in this process what the run that started it does."""
    folder = Path(os.environ.get(_FOLDER) or os.devnull)
    try:
        settings = json.loads((folder / _SETTINGS).read_text("utf-8"))
        files = [folder / f"device-{position}.json" for position in range(settings["devices"])]
        devices = [Device._find(str(file)) for file in files]
    except (OSError, Error):
        # The run has ended.
        return
    if settings["dry"] is None:
        after_import("triton", lambda: _enable(devices))
    else:
        from ._dry.member import Member, Settings

        Member(folder, devices[0], Settings(**settings["dry"]), waits=True).enter()


def _enable(also: Sequence[Device]) -> None:
    from ._portable import enable

    try:
        enable(also=also)
    except Error as error:
        print(f"warpfit: not checked in process {os.getpid()}: {error}", file=sys.stderr)


def note_checked() -> None:
    """Tells the run, if there is one, that a launch has been checked."""
    if folder := os.environ.get(_FOLDER):
        with contextlib.suppress(OSError):
            Path(folder, _CHECKED).touch()


def has_checked(folder: Path) -> bool:
    return (folder / _CHECKED).exists()
