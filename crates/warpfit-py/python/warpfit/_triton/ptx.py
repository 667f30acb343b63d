"""The PTX of a compiled Triton kernel. For an AMD target it is that of the same specialisation."""

from __future__ import annotations

import hashlib
import os
import re
import zlib
from typing import Any

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend
from triton.runtime.cache import get_cache_manager

#: It has every type that NVIDIA's later targets have, and none of their asynchronous instructions.
_STAND_IN = GPUTarget("cuda", 89, 32)
#: With a version stated, Triton needs no ptxas. One stage keeps the loops as they were written.
_OPTIONS = {"ptx_version": 80, "num_stages": 1}


class NoPtx(Exception):
    """Says why."""


def code_of(compiled: Any) -> bytes:
    """PTX, or a cubin that may hold it."""
    if compiled.metadata.target.backend == "cuda":
        asm = compiled.asm
        return (
            _relocated(asm["ptx"], compiled.src).encode() if "ptx" in asm else bytes(asm["cubin"])
        )
    if not hasattr(compiled.src, "fn"):
        raise NoPtx("a kernel for AMD that was compiled from IR has no PTX")
    if compiled.src.fn.is_gluon():
        raise NoPtx("a Gluon kernel for AMD has no PTX")
    try:
        return _cached(compiled).encode()
    except NoPtx:
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[-1]
        raise NoPtx(f"it does not compile for NVIDIA, so it has no PTX ({reason})") from error


def _relocated(ptx: str, source: Any) -> str:
    """Triton's cache ignores paths, so the PTX may name those of another copy of the project."""
    files = dict(re.findall(r'^\s*\.file\s+(\d+)\s+"(.*?)"', ptx, re.MULTILINE))
    first = re.search(r"\.entry\b.*?\.loc\s+(\d+)", ptx, re.DOTALL)
    function = getattr(getattr(source, "fn", None), "fn", None)
    if not first or first[1] not in files or function is None:
        return ptx
    then, now = files[first[1]], function.__code__.co_filename
    for path in files.values():
        within = os.path.relpath(path, os.path.dirname(then) or ".")
        moved = now if path == then else os.path.normpath(os.path.join(now, "..", within))
        if os.path.isfile(moved):
            ptx = ptx.replace(f'"{path}"', f'"{moved}"')
    return ptx


def _cached(compiled: Any) -> str:
    # PTX names the source file, which Triton's own key leaves out.
    key = (
        f"warpfit {_STAND_IN} {_OPTIONS} {compiled.hash} {compiled.src.fn.fn.__code__.co_filename}"
    )
    cache = get_cache_manager(hashlib.sha256(key.encode()).hexdigest())
    # As text, a tool that scans Triton's cache would take it for a kernel that ran.
    name = "warpfit-reading.z"
    if path := cache.get_file(name):
        with open(path, "rb") as file:
            return zlib.decompress(file.read()).decode()
    ptx = _compile(compiled.src, compiled.metadata.num_warps)
    cache.put(zlib.compress(ptx.encode()), name)
    return ptx


def front_end(source: Any, target: Any, stated: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The kernel's first IR for `target`, with the backend and its options."""
    backend = make_backend(target)
    options = backend.parse_options(stated)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    codegen = backend.get_codegen_implementation(options)
    module = source.make_ir(target, options, codegen, backend.get_module_map(), context)
    return module, backend, options


def _compile(source: Any, num_warps: int) -> str:
    """Triton's own steps, but not the last: ptxas is slow, and prints all that it refuses."""
    module, backend, options = front_end(source, _STAND_IN, {**_OPTIONS, "num_warps": num_warps})
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    # LLVM ends the process when it meets another vendor's assembly or intrinsics.
    if any(word in str(module) for word in ("tt.elementwise_inline_asm", "llvm.amdgcn")):
        raise NoPtx("it holds assembly, so its build for AMD has no PTX")
    metadata = {"target": _STAND_IN, **vars(options)}
    for name, stage in stages.items():
        module = stage(module, metadata)
        if name == "ptx":
            break
    return str(module)
