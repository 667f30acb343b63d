"""Nothing imports this."""

import triton
import triton.language as tl


@triton.jit
def clear(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 0)


def zero(x):
    clear[(1,)](x, BLOCK=len(x))  # unused
