"""A user's kernel as `torch.compile` wraps it: PyTorch's real autotuner, on the stand-in driver."""

import contextlib
import pickle

import kernels
import pytest

import warpfit

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

GRID = ["_grid_0", "_grid_1", "_grid_2"]


@pytest.fixture
def wrap(gpu, monkeypatch):
    """Does what the code that Inductor generates for a kernel does."""
    from torch._dynamo import device_interface
    from torch._inductor.runtime import hints, triton_helpers, triton_heuristics

    monkeypatch.setattr(triton_helpers, "set_driver_to_gpu", lambda: None)
    monkeypatch.setattr(device_interface, "DeviceGuard", lambda *_: contextlib.nullcontext())

    def wrap(device, kernel, config, signature, constants):
        driver = gpu(device)
        kind, arch, lanes = driver.target.backend, driver.target.arch, driver.target.warp_size
        monkeypatch.setattr(torch.version, "hip", "7.0.0" if kind == "hip" else None)
        aligned = [at for at, own in enumerate(signature.values()) if own != "constexpr"]
        tuner = triton_heuristics.user_autotune(
            configs=[config],
            inductor_meta={
                "grid_type": "FixedGrid",
                "fixed_grid": GRID,
                "extra_launcher_args": GRID,
            },
            triton_meta={
                "signature": signature | dict.fromkeys(constants, "constexpr"),
                "device": hints.DeviceProperties(kind, 0, driver.sm_count, arch, warp_size=lanes),
                "constants": constants,
                "configs": [{(at,): [["tt.divisibility", 16]] for at in aligned}],
            },
            custom_kernel=True,
        )(kernel)
        # As Inductor's workers and its cache do.
        tuner.precompile(warm_cache_only=True)
        for result in tuner.compile_results:
            result.config = pickle.loads(pickle.dumps(result.config))
        tuner.precompile()
        return driver, lambda grid, *args: tuner.run(*args, *grid, stream=0)

    return wrap


def rows(wrap, device, kernel=None):
    config, signature = {"num_warps": 32, "num_stages": 1}, {"x": "*fp32", "stride": "i32"}
    return wrap(device, kernel or kernels.fill_rows(), config, signature, {})


def test_warps_are_repaired_only_while_enabled(wrap, said):
    warpfit.enable()
    driver, launch = rows(wrap, "mi300x")
    launch((4, 1, 1), None, 128)
    assert [(seen.num_warps, seen.grid) for seen in driver.launched] == [(16, (4, 1, 1))]
    assert any("num_warps 32 → 16" in line for line in said())
    warpfit.disable()
    with pytest.raises(RuntimeError, match="No valid triton configs"):
        rows(wrap, "mi300x")


def test_stages_are_repaired(wrap, said):
    warpfit.enable()
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "n": "i32"}
    config, tile = {"num_warps": 8, "num_stages": 6}, {"TILE": 128, "DEPTH": 64}
    driver, launch = wrap("rtx3090", kernels.matmul(), config, signature, tile)
    launch((8, 8, 1), None, None, None, 1024)
    assert driver.launched[0].num_stages == 4
    assert any("num_stages 6 → 4" in line for line in said())


def test_a_launch_is_judged_with_its_arguments_and_on_extra_targets(wrap, said):
    warpfit.enable(also="mi300x")
    driver, launch = rows(wrap, "h100")
    launch((16_744, 1, 1), None, 128_256)
    assert any("MI300X the plan has num_warps 32 → 16" in line for line in said())
    with pytest.raises(warpfit.Refused, match="`stride` × blockIdx.x"):
        launch((20_000, 1, 1), None, 128_256)
    with pytest.raises(warpfit.Refused, match="grid-dim"):
        launch((1, 70_000, 1), None, 128)
    assert len(driver.launched) == 1
