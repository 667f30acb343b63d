"""Which Tritons warpfit works with."""

from __future__ import annotations

import inspect
import re
from typing import Any

from .._errors import UnsupportedTriton

OLDEST = (3, 5)
NEWEST_TESTED = (3, 9)

_COMPILE_PARAMETERS = "self key signature device constexprs options attrs warmup"


def require_triton() -> None:
    """Raises `UnsupportedTriton` unless warpfit can be sure to see every launch."""
    supported = "warpfit supports Triton {}.{} to {}.{}".format(*OLDEST, *NEWEST_TESTED)
    try:
        import triton
    except ImportError as error:
        raise UnsupportedTriton(f"Triton cannot be imported ({error}); {supported}") from error
    name = str(getattr(triton, "__version__", "of no version"))
    version = tuple(map(int, re.findall(r"\d+", name)[:2]))
    if version < OLDEST or version[0] != OLDEST[0]:
        raise UnsupportedTriton(f"Triton {name} is installed, and {supported}")
    if not _has_the_hooks(triton, is_tested=version <= NEWEST_TESTED):
        raise UnsupportedTriton(
            f"Triton {name} launches kernels in a way that this warpfit does not know; {supported}"
        )


def _has_the_hooks(triton: Any, *, is_tested: bool) -> bool:
    """The hooks are private to Triton, and a version that went round them would pass unchecked."""

    def uses(function: Any, *names: str) -> bool:
        return set(names) <= set(inspect.unwrap(function).__code__.co_names)

    try:
        jit, compiled = triton.runtime.JITFunction, triton.compiler.CompiledKernel
        return (
            " ".join(inspect.signature(jit._do_compile).parameters) == _COMPILE_PARAMETERS
            and uses(compiled.run.fget, "_run", "_init_handles")
            and hasattr(triton.runtime.Autotuner, "prune_configs")
            # Profilers wrap `run`, so it is read only where the version does not vouch for it.
            and (is_tested or uses(jit.run, "_do_compile", "device_caches", "run"))
        )
    except AttributeError:
        return False
