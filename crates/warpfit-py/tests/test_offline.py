import kernels
import pytest
import triton
from hypothesis import find, given, settings
from triton.runtime.driver import driver
from triton.tools.tensor_descriptor import TensorDescriptor

import warpfit
from warpfit import FakeTensor, strategies


def judge_matmul(device, kernel, stages, matrices=None):
    return warpfit.compile_for(
        device,
        kernel,
        kernels.matmul_grid,
        *(matrices or kernels.matrices()),
        TILE=128,
        DEPTH=64,
        num_warps=8,
        num_stages=stages,
    )


@pytest.mark.parametrize(
    ("device", "stages", "smem", "verdict"),
    [
        ("gfx942", 3, 65_536, "fits"),
        ("gfx942", 4, 98_304, "fails"),
        ("h100", 3, 98_304, "fits"),
    ],
)
def test_shared_memory_is_that_of_the_target(device, stages, smem, verdict):
    result = judge_matmul(device, kernels.matmul(), stages)
    assert (result.kernel, result.smem, result.verdict) == ("matmul", smem, verdict)
    assert "shared-memory" not in result.unchecked


def test_arguments_are_specialised_as_in_a_real_call(gpu):
    live = gpu("mi300x")
    sizes = []
    for offset in (0, 1):
        matrices = kernels.matrices(offset=offset)
        kernels.matmul()[(8, 8)](*matrices, TILE=128, DEPTH=64, num_warps=8, num_stages=3)
        sizes.append(judge_matmul("mi300x", kernels.matmul(), 3, matrices).smem)
    assert sizes == [seen.shared for seen in live.launched]
    assert sizes[0] > sizes[1]


def test_a_plain_kernel_is_judged_as_written():
    result = warpfit.compile_for(
        "mi300x", kernels.scale(), (2, 70_000), *kernels.vector(), BLOCK=2048, num_warps=32
    )
    assert {violation.rule for violation in result.violations} == {"threads-per-block", "grid-dim"}
    with pytest.raises(warpfit.Refused, match="kernel `scale`.*2,048 threads"):
        result.raise_if_refused()


def test_a_portable_kernel_is_judged_after_its_repairs(said):
    result = judge_matmul("mi300x", warpfit.portable(kernels.matmul()), 4)
    assert (result.verdict, result.num_stages, result.smem) == ("repaired", 3, 65_536)
    assert [str(adjustment) for adjustment in result.adjustments] == [
        "adjusted[shared-memory]: num_stages 4 → 3"
    ]
    assert not said()


def test_the_launchers_overflow_is_found_offline():
    result = warpfit.compile_for(
        "h100", kernels.scale(), (65_536, 32_768), *kernels.vector(), BLOCK=256
    )
    assert [violation.rule for violation in result.violations] == ["launcher-overflow"]


@pytest.mark.parametrize(("stages", "verdict"), [((4, 3), "fits"), ((4,), "fails")])
def test_an_autotuned_kernel_fits_if_any_configuration_does(stages, verdict):
    hooked = []
    configs = [
        triton.Config({"TILE": 128, "DEPTH": 64}, 8, count, pre_hook=hooked.append)
        for count in stages
    ]
    kernel = triton.autotune(configs, key=["n"])(kernels.matmul())
    result = warpfit.compile_for("mi300x", kernel, kernels.matmul_grid, *kernels.matrices())
    assert (result.verdict, result.config["num_stages"]) == (verdict, stages[-1])
    assert [each.num_stages for each in result.configs] == list(stages)
    assert len(hooked) == len(stages) and not kernel.cache


def test_a_dry_run_judges_each_launch_of_unchanged_code_and_leaves_no_trace(gpu):
    live, kernel = gpu("h100"), kernels.scale()

    def launch_code():
        warps = 32 if driver.active.get_current_target().backend == "cuda" else 16
        kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=warps)
        kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)

    with warpfit.dry_run("mi300x") as results:
        assert warpfit.device("live") == warpfit.device("mi300x")
        launch_code()
    assert [result.verdict for result in results] == ["fits", "fails"]
    assert not live.launched
    launch_code()
    assert [seen.num_warps for seen in live.launched] == [32, 32]


def test_enable_and_disable_inside_a_dry_run_outlast_it(gpu):
    live, kernel = gpu("mi300x"), kernels.scale()
    with warpfit.dry_run("mi300x") as results:
        warpfit.enable()
        kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)
        warpfit.disable()
        kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)
        warpfit.enable()
    assert [result.verdict for result in results] == ["repaired", "fails"]
    kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)
    assert live.launched[0].num_warps == 16


def test_a_dry_run_of_nothing_is_not_a_pass():
    with pytest.raises(warpfit.InvalidInput, match="nothing was checked"), warpfit.dry_run("h100"):
        pass


@pytest.mark.parametrize("grid", [4, (), (1.5,), (-1,), None])
def test_a_malformed_grid_is_named(grid):
    with pytest.raises(warpfit.InvalidInput, match="the grid is"):
        warpfit.compile_for("mi300x", kernels.scale(), grid, *kernels.vector(), BLOCK=256)


@pytest.mark.parametrize(("dtype", "size"), [("bf16", 2), ("torch.float8_e4m3fn", 1), ("bool", 1)])
def test_a_fake_tensor_knows_its_bytes(dtype, size):
    assert FakeTensor(dtype, (3, 5), offset=1).ptr_range() == 16 * size


@pytest.mark.parametrize(("dtype", "shape"), [("float17", 1), ("half", 1), ("int8", (2, -1))])
def test_a_fake_tensor_that_cannot_exist(dtype, shape):
    with pytest.raises(warpfit.InvalidInput):
        FakeTensor(dtype, shape)


def test_a_fake_tensor_can_back_a_descriptor():
    @triton.jit
    def double(tiles):
        tiles.store([0, 0], 2 * tiles.load([0, 0]))

    tiles = TensorDescriptor.from_tensor(FakeTensor("float16", (512, 512)), [64, 64])
    assert warpfit.compile_for("h100", double, (1,), tiles).smem >= 64 * 64 * 2


def test_the_strategies_find_the_exact_size_at_which_a_launch_breaks():
    def breaks(rows):
        return not warpfit.check("h100", grid=(1, rows), block=32)

    assert find(strategies.sizes(1, 65_536), breaks, settings=settings(max_examples=2000)) == 65_536


@given(strategies.shapes(3, min_side=2, max_numel=2**32))
def test_shapes_keep_their_bounds(shape):
    assert len(shape) == 3 and min(shape) >= 2 and FakeTensor("int8", shape).numel() <= 2**32


STRIDED = warpfit.portable(indexing=["stride"] * 3, allow="contract, index-width")(kernels.scale())


@settings(deadline=None)
@given(strategies.grids())
def test_any_grid_of_a_strided_kernel_is_brought_within_every_limit(grid):
    for device in ("mi300x", "h100"):
        result = warpfit.compile_for(device, STRIDED, grid, *kernels.vector(), BLOCK=256)
        assert result.ok and result.launch_count == (0 not in grid)
        for x, y, z in (launch.grid for launch in result.launches):
            assert x * y * z < 2**31
            assert warpfit.check(device, grid=(x, y, z), num_warps=result.num_warps)


@given(strategies.devices(), strategies.sizes(1))
def test_a_strided_plan_fits_every_device(device, items):
    (launch,) = warpfit.plan(device, items=items, indexing="stride").launches
    assert warpfit.check(device, grid=launch.grid, block=launch.block)
