"""Kernels for the tests. Each function returns a new one, because decorating changes it."""

import triton
import triton.language as tl

from warpfit import FakeTensor


def scale():
    @triton.jit
    def scale(x, n, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)

    return scale


def fill_rows():
    """Sets the start of each row, whose offset is an `int`."""

    @triton.jit
    def fill_rows(x, stride):
        tl.store(x + tl.program_id(0) * stride + tl.arange(0, 128), 1.0)

    return fill_rows


def count_rows():
    """Adds one to each cell of a table, and strides along y."""

    @triton.jit
    def count_rows(table, rows):
        for row in range(tl.program_id(1), rows, tl.num_programs(1)):
            tl.atomic_add(table + row * tl.num_programs(0) + tl.program_id(0), 1)

    return count_rows


def matmul():
    """c = a @ b for square matrices whose side is a multiple of the tiles."""

    @triton.jit
    def matmul(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
        rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
        columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
        inner = tl.arange(0, DEPTH)
        total = tl.zeros((TILE, TILE), tl.float32)
        for start in range(0, n, DEPTH):
            left = tl.load(a + rows[:, None] * n + (start + inner)[None, :])
            right = tl.load(b + (start + inner)[:, None] * n + columns[None, :])
            total = tl.dot(left, right, total)
        tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))

    return matmul


def matmul_grid(meta):
    return (meta["n"] // meta["TILE"],) * 2


def vector(n=4096):
    return FakeTensor("float32", n), n


def matrices(n=1024, offset=0):
    return (*[FakeTensor("float16", (n, n), offset=offset)] * 3, n)
