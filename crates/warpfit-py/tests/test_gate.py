"""What the gate remembers changes nothing, and keeps nearly every launch out of Python."""

import random

import kernels
import pytest

import warpfit
from warpfit import FakeTensor, _native
from warpfit._triton.gate import Judge

TABLE = FakeTensor("int32", 1024)
STRIDES = {"indexing": ("direct", "stride")}


def no_gate(query, device, code, launcher, detour, elsewhere):
    return detour


def size(rng, bits):
    most = 1 << rng.randint(0, bits)
    return rng.choice([most - 1, most, most + 1, rng.randint(1, most), rng.randint(1, most)])


@pytest.mark.parametrize(
    ("name", "make", "declared", "num_warps"),
    [
        ("h100", kernels.fill_rows, {}, 4),
        ("h100", kernels.count_rows, STRIDES, 4),
        ("h100", kernels.count_rows, STRIDES | {"also": "mi300x"}, 32),
        ("h100", kernels.fill_rows, {"also": "mi300x", "allow": "index-width"}, 64),
        ("mi300x", kernels.count_rows, STRIDES | {"granule": (1, 4)}, 16),
    ],
)
def test_every_launch_goes_as_if_python_had_judged_it(
    gpu, said, monkeypatch, name, make, declared, num_warps
):
    def launch_all():
        driver, rng, outcomes = gpu(name), random.Random(1), []
        kernel, earlier = warpfit.portable(**declared)(make()), len(said())
        for _ in range(300):
            grid = size(rng, 24), rng.choice([1, size(rng, 18)])
            try:
                kernel[grid](TABLE, 16 * size(rng, 16), num_warps=num_warps)
                outcomes.append((driver.launched.pop(), said()[earlier:]))
            except warpfit.Refused as refusal:
                outcomes.append(str(refusal))
        return outcomes

    gated = launch_all()
    monkeypatch.setattr(_native, "Gate", no_gate)
    assert gated == launch_all()
    assert 100 < sum(isinstance(outcome, tuple) for outcome in gated) < 300


@pytest.mark.parametrize(
    ("declared", "num_warps", "least_rows"),
    [({"also": "mi300x"}, 32, 2), ({"also": "mi300x"}, 64, 2), ({}, 4, 70_000)],
)
def test_new_sizes_stay_out_of_python(gpu, monkeypatch, declared, num_warps, least_rows):
    driver, judged, admit = gpu("h100"), [], Judge.admit
    monkeypatch.setattr(Judge, "admit", lambda *args: judged.append(args) or admit(*args))
    kernel = warpfit.portable(**STRIDES, **declared)(kernels.count_rows())
    for step in range(500):
        kernel[(2 + step % 7, least_rows + step)](TABLE, 16 * (1 + step), num_warps=num_warps)
    assert driver.launched[-1].grid == (4, min(least_rows + 499, 65_535), 1)
    assert 1 <= len(judged) <= 2
