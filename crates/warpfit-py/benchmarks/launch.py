"""The host time of a warm Triton launch, with and without warpfit. It needs a GPU and PyTorch.

Exits with 1 if warpfit adds more than 3% to any launch, or more than 5% with an extra target.
"""

import logging
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

import warpfit

# Two copies of one kernel can differ by a percent, so each side has several.
COPIES = 6
ROUNDS = 16
# Few enough that the GPU's queue never fills, so the host never waits.
LAUNCHES = 200
BUDGET = 0.03
BUDGET_WITH_TARGET = 0.05
MOST_ROWS = 65_535

Launch = Callable[[Any, int], object]


def scale() -> Any:
    """As few arguments as a kernel has, so that Triton's own time is at its least."""

    @triton.jit
    def scale(x: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)

    return scale


def tuned_scale() -> Any:
    configs = [triton.Config({"BLOCK": 512}), triton.Config({"BLOCK": 1024})]
    # With one timing each, since which one wins does not matter.
    return triton.autotune(configs, key=["n"], do_bench=lambda call, quantiles: [1.0] * 3)(scale())


def clear_rows() -> Any:
    """Its index depends on the grid and on two arguments."""

    @triton.jit
    def clear_rows(x: tl.tensor, stride: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
        at = tl.arange(0, BLOCK)
        tl.store(x + tl.program_id(0) * stride + at, 0.0, mask=at < n)

    return clear_rows


def mark_rows() -> Any:
    """It strides on y."""

    @triton.jit
    def mark_rows(x: tl.tensor, rows: tl.tensor) -> None:
        for row in range(tl.program_id(1), rows, tl.num_programs(1)):
            tl.store(x + row, 1.0)

    return mark_rows


def microseconds(launch: Launch, kernel: Any, first: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for number in range(first, first + LAUNCHES):
        launch(kernel, number)
    return (time.perf_counter() - start) / LAUNCHES * 1e6


def compare(
    name: str,
    make: Callable[[], Any],
    launch: Launch,
    decorate: Callable[[Any], Any] = warpfit.portable,
    *,
    unrepaired: Launch | None = None,
    enable: dict[str, Any] | None = None,
) -> float:
    """Times both sides in turn, and returns the median of the share that warpfit adds.

    Triton gets `launch`. So does warpfit, unless it is to repair `unrepaired` into the same.
    """
    copies = [(make(), decorate(make())) for _ in range(COPIES)]
    launches, pairs = (launch, unrepaired or launch), []
    for turn in range((ROUNDS + 1) * COPIES):
        times, first = [0.0, 0.0], turn // COPIES % 2
        for side in (first, 1 - first):
            if side and enable is not None:
                warpfit.enable(**enable)
            times[side] = microseconds(launches[side], copies[turn % COPIES][side], turn * LAUNCHES)
            warpfit.disable()
        pairs.append(times)
    # The first round compiles.
    del pairs[:COPIES]
    without, with_ = (statistics.median(side) for side in zip(*pairs, strict=True))
    added = statistics.median(ours / theirs - 1 for theirs, ours in pairs)
    print(f"{name:46} {without:6.2f} µs {with_:6.2f} µs {added:+7.1%}")
    return added


def main() -> int:
    x = torch.zeros(1 << 21, device="cuda")

    def same(kernel: Any, number: int) -> object:
        return kernel[(1,)](x, 1024, BLOCK=1024)

    def by_config(kernel: Any, number: int) -> object:
        return kernel[lambda meta: (1024 // meta["BLOCK"],)](x, 1024)

    def new(num_warps: int = 4) -> Launch:
        """No pair of a grid and arguments comes twice."""

        def launch(kernel: Any, number: int) -> object:
            n = 16 * (1 + number % 251)
            return kernel[(1 + number % 256,)](x, n, n, BLOCK=1024, num_warps=num_warps)

        return launch

    def tall(least: int, step: int) -> Launch:
        def launch(kernel: Any, number: int) -> object:
            return kernel[(1, least + step * number)](x, 16 * (4096 + number), num_warps=1)

        return launch

    def plain(kernel: Any) -> Any:
        return kernel

    logger = logging.getLogger("warpfit")
    logger.addHandler(logging.NullHandler())
    strides = warpfit.portable(indexing=("direct", "stride"))
    for_amd = warpfit.portable(also="mi300x")
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, {sys.version.split()[0]}")
    print(f"{'':46} {'Triton':>9} {'warpfit':>9} {'added':>7}")
    compare("two plain kernels (the noise)", scale, same, plain)
    alone = [
        compare("decorated", scale, same),
        compare("decorated and autotuned", tuned_scale, by_config),
        compare("new sizes", clear_rows, new()),
        compare("new sizes, 64 warps clamped", clear_rows, new(32), unrepaired=new(64)),
        compare(
            "new sizes, a capped grid",
            mark_rows,
            tall(MOST_ROWS, 0),
            strides,
            unrepaired=tall(MOST_ROWS + 1, 1),
        ),
        compare("new sizes, under enable()", clear_rows, new(), plain, enable={}),
    ]
    with_target = [
        compare("an extra target", scale, same, for_amd),
        compare("an extra target, new sizes", clear_rows, new(), for_amd),
        compare("an extra target that clamps, new sizes", clear_rows, new(32), for_amd),
        compare(
            "an extra target, new sizes, under enable()",
            clear_rows,
            new(),
            plain,
            enable={"also": "mi300x"},
        ),
    ]
    logger.setLevel(logging.DEBUG)
    name = "a logger at debug, new sizes, 64 warps clamped"
    alone.append(compare(name, clear_rows, new(32), unrepaired=new(64)))
    return int(max(alone) > BUDGET or max(with_target) > BUDGET_WITH_TARGET)


if __name__ == "__main__":
    sys.exit(main())
