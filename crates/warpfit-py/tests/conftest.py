import functools
import logging

import pytest

import warpfit


def pytest_collection_modifyitems(items):
    gpu_tests = [item for item in items if item.get_closest_marker("gpu")]
    if gpu_tests and not has_gpu():
        for item in gpu_tests:
            item.add_marker(pytest.mark.skip(reason="needs a GPU and PyTorch"))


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
