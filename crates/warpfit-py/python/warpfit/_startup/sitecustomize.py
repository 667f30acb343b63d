"""Python runs this first in each process that a program under `python -m warpfit run` starts."""

import importlib.machinery
import importlib.util
import os
import sys


def _run_the_hidden_one() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != here]
    # This file hides any that the system or the program has.
    if (hidden := importlib.machinery.PathFinder.find_spec("sitecustomize")) and hidden.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(module)


def _join() -> None:
    try:
        from warpfit._children import join
    except ImportError:
        if importlib.util.find_spec("triton"):
            print(f"warpfit: not checked: {sys.executable} has no warpfit", file=sys.stderr)
    else:
        join()


try:
    _run_the_hidden_one()
finally:
    _join()
