"""Triton kernels for programs.py."""

import triton
import triton.language as tl


@triton.jit
def double(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at))


@triton.jit
def mark_rows(out, pitch, BLOCK: tl.constexpr):
    tl.store(out + tl.program_id(0) * pitch + tl.arange(0, BLOCK), 1)
