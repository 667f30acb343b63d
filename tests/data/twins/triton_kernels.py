"""Writes the triton-*.ptx files beside it. It needs Triton, but no GPU.

Run it with TRITON_DISABLE_LINE_INFO=1. The kernels take what those of exact.cu take.
"""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def offsets():
    row = tl.program_id(1) + tl.num_programs(1) * tl.program_id(2)
    return (tl.program_id(0) + tl.num_programs(0) * row) * 64 + tl.arange(0, 64)


@triton.jit
def softmax(out, source):
    x = (tl.load(source + offsets()) % 16).to(tl.float32)
    weights = tl.exp(x - tl.max(x, 0))
    shares = weights / tl.sum(weights, 0)
    tl.store(out + offsets(), shares.to(tl.uint32, bitcast=True))


@triton.jit
def scan(out, source):
    sums = tl.cumsum(tl.load(source + offsets()), 0)
    tl.atomic_add(out + offsets(), sums + tl.num_programs(2))


for kernel in (softmax, scan):
    compiled = triton.compile(
        triton.compiler.ASTSource(kernel, {"out": "*u32", "source": "*u32"}),
        target=GPUTarget("cuda", 80, 32),
        options={"num_warps": 2},
    )
    path = Path(__file__).with_name(f"triton-{kernel.__name__}.ptx")
    path.write_text(compiled.asm["ptx"])
