"""What `cases.ini` dry-runs, as a script or under pytest: one launch of `$WARPS` warps."""

import os

import triton
import triton.language as tl

import warpfit


@triton.jit
def clear(x):  # type: ignore[no-untyped-def]
    tl.store(x + tl.program_id(0), 0.0)


@triton.jit
def spare(x):  # type: ignore[no-untyped-def]
    tl.store(x, 1.0)


def test_clear() -> None:
    x = warpfit.FakeTensor("float32", 8)
    if warps := int(os.environ["WARPS"]):
        clear[(8,)](x, num_warps=warps)
    if warps < 0:
        spare[(1,)](x)


if __name__ == "__main__":
    test_clear()
