"""Checks `warpfit watch` on an NVIDIA GPU of sm_90 or later, with nvcc, PyTorch, JAX and CuPy.

python tests/watching/check.py target/release/warpfit FOLDER [CHECK]...

Logs and reports go into FOLDER. The checks run side by side, and then the timings alone.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
WARPFIT, FOLDER = (Path(argument).resolve() for argument in sys.argv[1:3])
PYTHON = [sys.executable, HERE / "programs.py"]
WATCH = [WARPFIT, "watch", "--also", "mi300x"]


def run(name, command):
    start = time.monotonic()
    with open(FOLDER / f"{name}.log", "w") as log:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, text=True, timeout=240)
        print(f"{done.stdout}status {done.returncode}, {time.monotonic() - start:.1f} s", file=log)
    return done


def watch(name, command):
    done = run(name, [*WATCH, "--report", f"{name}.json", "--", *command])
    return done, json.loads((FOLDER / f"{name}.json").read_text())


def nvcc(name, source, *flags):
    command = ["nvcc", "-arch=native", "-g", "-lineinfo", *flags, HERE / source, "-o", name]
    assert run(f"{name}-build", command).returncode == 0
    return FOLDER / name


def failures(report):
    return [
        (kernel["short_name"], violation["rule"], violation.get("site", ""))
        for kernel in report["kernels"]
        for violation in kernel["violations"]
    ]


def finds_planted(report, source, wanted=""):
    lines = enumerate((HERE / source).read_text().splitlines(), 1)
    marks = [(number, re.search(r"(?://|#) (\w+): ([\w-]+)$", line)) for number, line in lines]
    planted = [(*mark.groups(), number) for number, mark in marks if mark and wanted in mark[1]]
    assert planted
    for kernel, rule, line in planted:
        found = failures(report)
        assert any(kernel in k and r == rule and f"{source}:{line}," in s for k, r, s in found), (
            f"no {rule} of {kernel} at line {line} in {found}"
        )
    return f"{len(planted)} planted faults found, in {report['launches']} launches"


def faults(name, *flags):
    program = nvcc(name, "faults.cu", *flags)
    done, report = watch(name, [program])
    assert (done.returncode, done.stdout) == (1, run(f"{name}-plain", [program]).stdout)
    assert "never read the error" in (FOLDER / f"{name}.log").read_text()
    return finds_planted(report, "faults.cu")


def planted(name, kernel):
    return finds_planted(watch(name, [*PYTHON, name])[1], "programs.py", kernel)


def warps():
    done, report = watch("warps", [*PYTHON, "warps"])
    kernel, rule, site = failures(report)[0]
    assert (done.returncode, rule) == (1, "threads-per-block"), failures(report)
    assert "double" in kernel and "programs.py" in site, (kernel, site)
    return f"{kernel} at {site}"


def passes(name, command):
    done, report = watch(name, command)
    assert (done.returncode, failures(report)) == (0, []), (done.returncode, failures(report))
    return f"{report['launches']} launches"


def cudarc():
    report = watch("cudarc", [WARPFIT, "selftest"])[1]
    assert report["launches"] > 0
    return f"{report['launches']} launches"


def train(mode):
    # The first run tunes the compiled kernels, whose choices the second then finds in the cache.
    plain = run(f"{mode}-plain", [*PYTHON, "train", mode]).stdout.split()
    done, report = watch(mode, [*PYTHON, "train", mode])
    digest, profiled = done.stdout.split()
    assert (done.returncode, failures(report)) == (0, []), failures(report)
    assert (digest, int(profiled)) == (plain[0], report["launches"]), (
        plain,
        done.stdout,
        report["launches"],
    )
    return f"{profiled} launches, as the profiler counts, and the same weights"


def time_tiny(shapes, *flags):
    command = [nvcc("tiny", "tiny.cu", "-O2", *flags), "4", "10000", str(shapes)]
    ways = [command, [*WATCH, "--", *command]]
    pairs = [[float(run("tiny", way).stdout) for way in ways] for _ in range(11)]
    plain, watched = (statistics.median(times) for times in zip(*pairs, strict=True))
    return f"{watched / plain:.3f} times {plain:.0f} ns: {pairs}"


# The rounds for each batch size. At 16 the GPU waits for launches; at 256 the launches wait.
BATCHES = {16: 15, 256: 4}


def turn(batch, process):
    print(batch, file=process.stdin)
    return float(process.stdout.readline())


@cache
def trainers(mode):
    """Three plain and three watched processes, warmed up."""
    command = [*PYTHON, "time_steps", mode]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    pipes["stderr"] = open(FOLDER / f"time-{mode}.log", "a")
    ways = [command, [*WATCH, "--", *command]] * 3
    processes = [subprocess.Popen(way, text=True, bufsize=1, **pipes) for way in ways]
    for batch in BATCHES:
        list(ThreadPoolExecutor(len(ways)).map(partial(turn, batch), processes))
    return processes


def time_steps(mode):
    """The processes take turns, so that drift falls on both kinds alike."""
    results = []
    for batch, count in BATCHES.items():
        rounds = [[turn(batch, process) for process in trainers(mode)] for _ in range(count)]
        each = [round(statistics.median(times), 3) for times in zip(*rounds, strict=True)]
        plain, watched = statistics.mean(each[0::2]), statistics.mean(each[1::2])
        results.append(f"batch {batch}: {watched / plain:.3f} times {plain:.2f} ms: {each}")
    for process in trainers(mode):
        process.communicate()
    statuses = [process.returncode for process in trainers(mode)]
    assert not any(statuses), f"statuses {statuses}, see time-{mode}.log; {results}"
    return "; ".join(results)


TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
CHECKS = {
    "static": partial(faults, "static"),
    "shared": partial(faults, "shared", "-O2", "-cudart=shared", "--default-stream=per-thread"),
    "flash": partial(planted, "flash", "flash_fwd"),
    "overflow": partial(planted, "overflow", "mark_rows"),
    "cupy": partial(planted, "cupy", "idle"),
    "warps": warps,
    "jax": partial(passes, "jax", [*PYTHON, "jax"]),
    "torchrun": partial(passes, "torchrun", [*TORCHRUN, PYTHON[1], "rank"]),
    "cudarc": cudarc,
    "eager": partial(train, "eager"),
    "compiled": partial(train, "compiled"),
}
TIMINGS = {
    "time-tiny": partial(time_tiny, 1),
    "time-changing": partial(time_tiny, 1_000_000),
    "time-shared": partial(time_tiny, 1, "-cudart=shared"),
    "time-eager": partial(time_steps, "eager"),
    "time-compiled": partial(time_steps, "compiled"),
}


def attempt(name):
    try:
        print(f"ok     {name}: {(CHECKS | TIMINGS)[name]()}", flush=True)
    except Exception:
        print(f"FAILED {name}: {traceback.format_exc(limit=-1)}", flush=True)
        return False
    return True


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    os.chdir(FOLDER)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    names = sys.argv[3:] or [*CHECKS, *TIMINGS]
    with ThreadPoolExecutor(len(names)) as pool:
        pool.map(trainers, [mode for mode in ("eager", "compiled") if f"time-{mode}" in names])
        results = list(pool.map(attempt, set(names) - set(TIMINGS)))
    results += [attempt(name) for name in names if name in TIMINGS]
    sys.exit(not all(results))
