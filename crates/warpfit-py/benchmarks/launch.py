"""The host time of a warm Triton launch, with and without warpfit. It needs a GPU and PyTorch.

Exits with 1 if the decorator adds more than a tenth, or judging the indices more than 3%.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

import warpfit

ROUNDS = 101
# Few enough that the GPU's queue never fills, so the host never waits.
LAUNCHES = 200
BUDGET = 0.10
JUDGING_BUDGET = 0.03


def new_kernel() -> Any:
    """As few arguments as a kernel has, so that Triton's own time is at its least."""

    @triton.jit
    def scale(x: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)

    return scale


def new_row_kernel() -> Any:
    """Its index depends on the grid and on two arguments."""

    @triton.jit
    def clear_rows(x: tl.tensor, stride: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
        at = tl.arange(0, BLOCK)
        tl.store(x + tl.program_id(0) * stride + at, 0.0, mask=at < n)

    return clear_rows


def microseconds(launch: Callable[[Any, int], object], kernel: Any, first: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for number in range(first, first + LAUNCHES):
        launch(kernel, number)
    return (time.perf_counter() - start) / LAUNCHES * 1e6


def compare(
    name: str, launch: Callable[[Any, int], object], plain: Any, other: Any, *, enable: bool = False
) -> float:
    """Times the two in turn, and returns the median of the share that `other` adds."""
    pairs = []
    for turn in range(ROUNDS + 1):
        times = [0.0, 0.0]
        for side in (turn % 2, 1 - turn % 2):
            if side and enable:
                warpfit.enable()
            times[side] = microseconds(launch, (plain, other)[side], turn * LAUNCHES)
            warpfit.disable()
        pairs.append(times)
    # The first round compiles.
    without, with_ = (statistics.median(side) for side in zip(*pairs[1:], strict=True))
    added = statistics.median(ours / theirs - 1 for theirs, ours in pairs[1:])
    print(f"{name:34} {without:6.2f} µs {with_:6.2f} µs {added:+7.1%}")
    return added


def main() -> int:
    x = torch.zeros(1024, device="cuda")

    def same_grid(kernel: Any, number: int) -> object:
        return kernel[(1,)](x, 1024, BLOCK=1024)

    def new_grid(kernel: Any, number: int) -> object:
        return kernel[(1 + number % 128, 1 + number // 128 % 16)](x, 0, BLOCK=1024)

    def tuned_grid(kernel: Any, number: int) -> object:
        return kernel[lambda meta: (1024 // meta["BLOCK"],)](x, 1024)

    def tuned() -> Any:
        configs = [triton.Config({"BLOCK": 512}), triton.Config({"BLOCK": 1024})]
        return triton.autotune(configs, key=["n"])(new_kernel())

    def decorated(**declared: Any) -> Any:
        return warpfit.portable(**declared)(new_kernel())

    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, {sys.version.split()[0]}")
    print(f"{'':34} {'Triton':>9} {'warpfit':>9} {'added':>7}")
    compare("two plain kernels (the noise)", same_grid, new_kernel(), new_kernel())
    added = [
        compare("decorated", same_grid, new_kernel(), decorated()),
        compare("decorated, a new grid each launch", new_grid, new_kernel(), decorated()),
        compare("decorated and autotuned", tuned_grid, tuned(), warpfit.portable(tuned())),
    ]
    compare("enable()", same_grid, new_kernel(), new_kernel(), enable=True)
    compare("decorated, with an extra target", same_grid, new_kernel(), decorated(also="mi300x"))
    return int(judging() > JUDGING_BUDGET or max(added) > BUDGET)


def judging() -> float:
    """The most that judging the indices adds to a decorated launch."""
    x = torch.zeros(128 * 4096, device="cuda")

    def same_sizes(kernel: Any, number: int) -> object:
        return kernel[(8,)](x, 1024, 1024, BLOCK=1024)

    def new_sizes(kernel: Any, number: int) -> object:
        n = 16 * (1 + number % 251)
        return kernel[(1 + number % 128,)](x, n, n, BLOCK=1024)

    print(f"{'':34} {'unjudged':>9} {'judged':>9} {'added':>7}")
    return max(
        compare(
            name,
            launch,
            warpfit.portable(allow="index-width")(new_row_kernel()),
            warpfit.portable(new_row_kernel()),
        )
        for name, launch in [("the same sizes", same_sizes), ("new sizes each launch", new_sizes)]
    )


if __name__ == "__main__":
    sys.exit(main())
