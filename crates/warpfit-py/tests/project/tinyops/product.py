import triton
import triton.language as tl

from . import platform


@triton.jit
def one_tile(a, b, c, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@platform.on_its_device
def matmul(a, b):
    c = a.new_empty(a.shape)
    one_tile[(1,)](a, b, c, BLOCK=256, num_warps=16)  # tile
    return c
