import functools
import importlib.util
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

import warpfit

collect_ignore = ["project"]


def pytest_collection_modifyitems(items):
    gpu_tests = [item for item in items if item.get_closest_marker("gpu")]
    if gpu_tests and not has_gpu():
        for item in gpu_tests:
            item.add_marker(pytest.mark.skip(reason="needs a GPU and PyTorch"))
    for item in items:
        if item.get_closest_marker("torch") and not importlib.util.find_spec("torch"):
            item.add_marker(pytest.mark.skip(reason="needs PyTorch"))


@functools.cache
def has_gpu():
    try:
        import torch
    except ImportError:
        return False
    return torch.cuda.is_available()


@pytest.fixture(autouse=True)
def _disabled_afterwards():
    yield
    warpfit.disable()


@pytest.fixture
def gpu():
    """Call it with a catalogue name to make a stand-in for that GPU the live one."""
    import standin

    with standin.Slot() as slot:
        yield slot.install


@pytest.fixture
def said(caplog):
    """Call it for the messages that warpfit has logged."""
    caplog.set_level(logging.INFO, "warpfit")
    return lambda: [record.getMessage() for record in caplog.records if record.name == "warpfit"]


@pytest.fixture
def python(tmp_path):
    """Call it with arguments and variables, to run Python in the test's folder."""
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", ".")])

    def python(*args, **env):
        return subprocess.run(
            [sys.executable, *args],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": path, "PYTHONUTF8": "1", **env},
            capture_output=True,
            encoding="utf-8",
        )

    return python


@pytest.fixture
def run(python):
    """The same for `python -m warpfit run`."""
    return functools.partial(python, "-m", "warpfit", "run")
