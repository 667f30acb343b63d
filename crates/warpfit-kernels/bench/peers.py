"""Time the workloads' peers beside `warpfit bench`, in one run on one GPU.

    python peers.py path/to/warpfit [--save results.json]

It needs PyTorch 2.11 and liger-kernel 0.8.7. The peers get the shapes that `warpfit bench` reports,
the same kind of data, and the same cold cache.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from liger_kernel.ops import cross_entropy as liger

TIMINGS = 15
EVICTION_BYTES = 512 << 20
# Long enough for Python to enqueue the timed work before the GPU reaches it.
HEAD_START_CYCLES = 1_000_000

Work = Callable[[], object]


def random_bf16(*shape: int) -> torch.Tensor:
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16).uniform_(-2, 2)


def evictor() -> Work:
    """Return work that leaves nothing else in the cache."""
    zeros = torch.zeros(EVICTION_BYTES // 4, device="cuda")
    return lambda: zeros.sum()


def by_events(work: Work) -> float:
    """Return the median microseconds of `work`."""
    evict, times = evictor(), []
    for _ in range(1 + TIMINGS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(HEAD_START_CYCLES)
        evict()
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3)
    return float(statistics.median(times[1:]))


def cross_entropy(rows: int, columns: int) -> tuple[str, float]:
    """Time Liger's kernel alone, by the profiler: its launcher also waits on the host."""
    original, evict = random_bf16(rows, columns), evictor()
    targets = torch.arange(rows, device="cuda") * 7919 % columns
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(1 + TIMINGS):
            logits = original.clone().requires_grad_()
            evict()
            liger.cross_entropy_forward(logits, targets, None, -100, 0.0, 0.0, "mean", None, False)
        torch.cuda.synchronize()
    times = [event.device_time for event in profile.events() if "liger_cross" in event.name]
    return "Liger", float(statistics.median(times[1:]))


def grouped_gemm(groups: int, m: int, k: int, n: int) -> tuple[str, float]:
    a, b = random_bf16(groups * m, k), random_bf16(groups, n, k).transpose(1, 2)
    ends = torch.arange(1, groups + 1, device="cuda", dtype=torch.int32) * m
    return "torch._grouped_mm", by_events(lambda: torch._grouped_mm(a, b, ends))


def bias_gradient(rows: int, columns: int) -> tuple[str, float]:
    gradient = random_bf16(rows, columns)
    return "torch.sum", by_events(lambda: gradient.sum(0))


PEERS: dict[str, Callable[..., tuple[str, float]]] = {
    "cross-entropy": cross_entropy,
    "grouped-gemm": grouped_gemm,
    "bias-gradient": bias_gradient,
}


def compare(case: dict[str, Any]) -> str:
    """Add the peer's time to a case of `warpfit bench`, and describe both."""
    title = f"{case['workload']} {' x '.join(map(str, case['shape']))}"
    if case["error"]:
        return f"{title}: FAILED: {case['error']}"
    lines = [title]
    planned = next((timing for timing in case["timings"] if timing["planned"]), case["timings"][0])
    rows = [(timing["configuration"], timing["microseconds"]) for timing in case["timings"]]
    if peer := PEERS.get(case["workload"]):
        name, microseconds = peer(*case["shape"])
        case["peer"] = {"name": name, "microseconds": microseconds}
        rows.append((name, microseconds))
    for name, microseconds in rows:
        ratio = microseconds / planned["microseconds"]
        lines.append(f"  {name:<26}{microseconds:>10.1f} us {ratio:>8.3f} x the planned time")
    lines.append(f"  {planned['configuration']}: {planned['terabytes_per_second']:.2f} TB/s")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description="Time Liger and PyTorch beside warpfit bench.")
    parser.add_argument("warpfit", help="the warpfit binary")
    parser.add_argument("--save", type=Path, help="write every figure here, for plot.py")
    args = parser.parse_args()

    command = [args.warpfit, "bench", "--sweep", "--json", f"--timings={TIMINGS}"]
    bench = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if not bench.stdout:
        return bench.returncode
    results = json.loads(bench.stdout)
    results["versions"] = {name: version(name) for name in ("torch", "triton", "liger-kernel")}
    print(results["device"], results["versions"])
    for case in results["cases"]:
        print(compare(case), flush=True)
    if args.save:
        args.save.write_text(json.dumps(results, indent=1) + "\n")
    return bench.returncode


if __name__ == "__main__":
    sys.exit(main())
