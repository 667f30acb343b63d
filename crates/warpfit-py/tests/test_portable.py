import pickle
from concurrent.futures import ThreadPoolExecutor

import kernels
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.runtime.errors import OutOfResources

import warpfit

TILES = {"TILE": 128, "DEPTH": 64}


def test_undecorated_32_warps_fail_on_mi300x(gpu):
    gpu("mi300x")
    with pytest.raises(OutOfResources, match="threads"):
        kernels.scale()[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)


@pytest.mark.parametrize(("name", "warps"), [("mi300x", 16), ("rx7900xtx", 32), ("h100", 32)])
def test_warps_are_clamped_for_the_live_device_and_logged_once(gpu, said, name, warps):
    driver = gpu(name)
    kernel = warpfit.portable(kernels.scale())
    for n in (4096, 4096, 4095):
        kernel[(2,)](*kernels.vector(n), BLOCK=2048, num_warps=32)
    assert [(seen.grid, seen.num_warps) for seen in driver.launched] == [((2, 1, 1), warps)] * 3
    repair = "warpfit: kernel `scale`: adjusted[threads-per-block]: num_warps 32 → 16 on gfx942"
    assert said() == ([repair] if warps == 16 else [])


def test_each_device_of_a_process_gets_its_own_repair(gpu):
    kernel = warpfit.portable(kernels.scale())
    for name, warps in [("h100", 32), ("mi300x", 16)]:
        gpu(name)
        assert kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32).metadata.num_warps == warps


def test_a_kernel_that_fits_is_compiled_exactly_as_without_warpfit(gpu):
    gpu("h100")
    plain, portable = (
        kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)
        for kernel in (kernels.scale(), warpfit.portable(kernels.scale()))
    )
    assert plain.hash == portable.hash
    assert portable.run.scratch == 7


@pytest.mark.parametrize(("name", "asked", "fits"), [("mi300x", 4, 3), ("rtx3090", 6, 4)])
def test_stages_step_down_to_the_most_that_fit(gpu, said, name, asked, fits):
    driver = gpu(name)

    def launch(kernel, stages):
        kernel[kernels.matmul_grid](*kernels.matrices(), **TILES, num_warps=8, num_stages=stages)

    with pytest.raises(OutOfResources, match="shared memory"):
        launch(kernels.matmul(), fits + 1)
    launch(warpfit.portable(kernels.matmul()), asked)
    assert [seen.num_stages for seen in driver.launched] == [fits]
    assert f"num_stages {asked} → {fits}" in said()[0]


def test_a_tile_that_no_stage_count_fits_is_refused_every_time(gpu):
    driver = gpu("rtx3090")
    driver.smem = 16_384
    kernel = warpfit.portable(kernels.matmul())
    for _ in range(2):
        with pytest.raises(warpfit.Refused, match="this is with num_stages = 1") as raised:
            kernel[kernels.matmul_grid](*kernels.matrices(), **TILES, num_warps=8, num_stages=2)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.rule, error.requested, error.limit) == ("shared-memory", 32_768, 16_384)
    assert isinstance(error, OutOfResources) and not driver.launched


@pytest.mark.parametrize("reads_depth", [False, True])
def test_a_depth_parameter_is_lowered_only_if_nothing_else_reads_it(gpu, reads_depth):
    @triton.jit
    def only_a_depth(x, rows, STAGES: tl.constexpr):
        for row in tl.range(0, rows, num_stages=STAGES):
            at = x + row * 8192 + tl.arange(0, 8192)
            tl.store(at, 2 * tl.load(at))

    @triton.jit
    def also_a_factor(x, rows, STAGES: tl.constexpr):
        for row in tl.range(0, rows, num_stages=STAGES):
            at = x + row * 8192 + tl.arange(0, 8192)
            tl.store(at, STAGES * tl.load(at))

    driver = gpu("rtx3090")
    if reads_depth:
        with pytest.raises(warpfit.Refused, match="shared-memory"):
            warpfit.portable(also_a_factor)[(1,)](*kernels.vector(), 6, num_warps=16)
    else:
        warpfit.portable(only_a_depth)[(1,)](*kernels.vector(), 6, num_warps=16)
        assert driver.launched[0].constants["STAGES"] == 4


def test_a_num_warps_parameter_keeps_the_value_that_the_grid_was_computed_from(gpu):
    @warpfit.portable
    @triton.jit
    def fill(x, n, num_warps: tl.constexpr):
        tl.store(x + tl.program_id(0) * num_warps + tl.arange(0, num_warps), 1.0)

    driver = gpu("mi300x")
    fill[(4096 // 32,)](*kernels.vector(), num_warps=32)
    assert (driver.launched[0].num_warps, driver.launched[0].constants["num_warps"]) == (16, 32)


def test_gluon_layouts_are_never_given_other_warps(gpu):
    @warpfit.portable
    @gluon.jit
    def fill(x, n):
        layout: gl.constexpr = gl.BlockedLayout([1], [64], [32], [0])
        gl.store(x + gl.arange(0, 2048, layout=layout), gl.full([2048], 1.0, gl.float32, layout))

    gpu("mi300x")
    with pytest.raises(warpfit.Refused, match="threads-per-block"):
        fill[(1,)](*kernels.vector(), num_warps=32)


@pytest.mark.parametrize(
    ("name", "grid", "rule"),
    [
        ("h100", (1, 65_536), "grid-dim"),
        ("h100", (2**31,), "grid-dim"),
        ("h100", (65_536, 32_768), "launcher-overflow"),
        ("h100", (2**31 - 1, 3), "launcher-overflow"),
        ("mi300x", (2**26,), "threads-per-axis"),
        ("mi300x", (131_072, 32_768), "threads-per-launch"),
    ],
)
def test_a_direct_grid_is_refused_and_never_capped(gpu, name, grid, rule):
    driver = gpu(name)
    kernel = warpfit.portable(kernels.scale())
    kernel[(1,)](*kernels.vector(), BLOCK=256)
    with pytest.raises(warpfit.Refused, match="kernel `scale`") as raised:
        kernel[lambda meta: grid](*kernels.vector(), BLOCK=256)
    assert raised.value.rule == rule
    assert len(driver.launched) == 1


def test_allowing_the_thread_total_leaves_the_launchers_limit(gpu):
    driver = gpu("mi300x")
    kernel = warpfit.portable(allow="threads-per-launch")(kernels.scale())
    kernel[(65_536, 32_767)](*kernels.vector(), BLOCK=256)
    with pytest.raises(warpfit.Refused, match="launcher-overflow"):
        kernel[(131_072, 32_768)](*kernels.vector(), BLOCK=256)
    assert [seen.grid for seen in driver.launched] == [(65_536, 32_767, 1)]


def test_the_largest_legal_grids_and_empty_ones_pass(gpu, said):
    driver = gpu("h100")
    kernel = warpfit.portable(allow="index-width")(kernels.scale())
    grids = [(2**31 - 1, 1, 1), (32_768, 65_535, 1), (0, 1, 1), (0, 70_000, 1)]
    for grid in grids:
        kernel[grid](*kernels.vector(), BLOCK=256)
    assert [seen.grid for seen in driver.launched] == grids
    assert not said()


def test_a_negative_grid_is_an_error_and_not_a_skipped_launch(gpu):
    gpu("h100")
    with pytest.raises(warpfit.InvalidInput, match="-5"):
        warpfit.portable(kernels.scale())[(-5,)](*kernels.vector(), BLOCK=256)


def test_a_grid_at_2_to_the_32_threads_takes_fewer_warps(gpu, said):
    driver = gpu("mi300x")
    kernel = warpfit.portable(allow="index-width")(kernels.scale())
    for programs in (2**22, 2**22 - 1, 2**22):
        kernel[(programs,)](*kernels.vector(), BLOCK=2048, num_warps=16)
    launched = [(seen.grid[0], seen.num_warps) for seen in driver.launched]
    assert launched == [(2**22, 8), (2**22 - 1, 16), (2**22, 8)]
    assert len(said()) == 1 and "num_warps 16 → 8" in said()[0]


def test_only_a_strided_axis_is_capped(gpu, said):
    driver = gpu("h100")
    kernel = warpfit.portable(indexing=("direct", "stride"))(kernels.count_rows())
    for grid in [(4, 70_000), (4, 80_000), (4, 100), (65_536, 32_768)]:
        kernel[grid](*kernels.vector())
    grids = [seen.grid[:2] for seen in driver.launched]
    assert grids == [(4, 65_535), (4, 65_535), (4, 100), (65_536, 32_767)]
    assert [message.split(": ")[2] for message in said()] == [
        "adjusted[grid-dim]",
        "adjusted[launcher-overflow]",
    ]
    with pytest.raises(warpfit.Refused, match="grid-dim"):
        kernel[(1, 1, 70_000)](*kernels.vector())


def test_a_cap_counts_programs_when_each_is_a_cluster(gpu):
    driver = gpu("h100")
    kernel = warpfit.portable(indexing="stride", granule=6)(kernels.scale())
    for programs in (3, 2**30):
        kernel[(programs,)](*kernels.vector(), BLOCK=256, num_ctas=2)
    small, capped = (seen.grid[0] for seen in driver.launched)
    assert small == 3 and 0 < 2 * capped < 2**31 and capped % 6 == 0


def test_a_cooperative_grid_must_be_resident(gpu):
    driver = gpu("h100")
    kernel = warpfit.portable(kernels.scale())
    kernel[(132 * 16,)](*kernels.vector(), BLOCK=256, launch_cooperative_grid=True)
    with pytest.raises(warpfit.Refused, match="residency"):
        kernel[(132 * 16 + 1,)](*kernels.vector(), BLOCK=256, launch_cooperative_grid=True)
    assert len(driver.launched) == 1


def test_a_warmed_up_kernel_is_repaired_and_its_direct_launches_are_checked(gpu):
    driver = gpu("mi300x")
    kernel = warpfit.portable(kernels.scale())
    compiled = kernel.warmup(*kernels.vector(), BLOCK=2048, num_warps=32, grid=(1,))
    assert compiled.metadata.num_warps == 16 and not driver.launched
    with pytest.raises(warpfit.Refused, match="grid-dim"):
        compiled[(1, 70_000, 1)](*kernels.vector(), 2048)


def test_compiling_in_the_background_is_repaired_too(gpu):
    driver = gpu("mi300x")
    kernel = warpfit.portable(kernels.scale())
    with ThreadPoolExecutor(1) as pool, triton.AsyncCompileMode(pool):
        kernel.warmup(*kernels.vector(), BLOCK=2048, num_warps=32, grid=(1,))
    kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)
    assert driver.launched[0].num_warps == 16
    with pytest.raises(warpfit.Refused, match="grid-dim"):
        kernel[(1, 70_000)](*kernels.vector(), BLOCK=2048, num_warps=32)


def test_a_hook_that_skips_the_compile_still_does(gpu, monkeypatch):
    driver = gpu("mi300x")
    monkeypatch.setattr(triton.knobs.runtime, "jit_cache_hook", lambda **kwargs: True)
    assert warpfit.portable(kernels.scale())[(2,)](*kernels.vector(), BLOCK=256) is None
    assert not driver.launched


def test_decorating_a_kernel_that_has_run_already(gpu):
    gpu("h100")
    kernel = kernels.scale()
    kernel[(1, 70_000)](*kernels.vector(), BLOCK=256)
    with pytest.raises(warpfit.Refused):
        warpfit.portable(kernel)[(1, 70_000)](*kernels.vector(), BLOCK=256)


def test_an_extra_target_is_named_and_changes_nothing(gpu, said):
    driver = gpu("h100")
    kernel = warpfit.portable(also="mi300x")(kernels.scale())
    for programs in (2, 3):
        kernel[(programs,)](*kernels.vector(), BLOCK=2048, num_warps=32)
    assert [seen.num_warps for seen in driver.launched] == [32, 32]
    assert len(said()) == 1
    assert "on AMD Instinct MI300X the plan has num_warps 32 → 16" in said()[0]
    with pytest.raises(warpfit.Refused, match="MI300X"):
        kernel[(2**26,)](*kernels.vector(), BLOCK=2048, num_warps=32)


def test_shared_memory_is_not_held_against_another_architecture(gpu, said):
    driver = gpu("h100")
    kernel = warpfit.portable(also="mi300x")(kernels.matmul())
    kernel[kernels.matmul_grid](*kernels.matrices(), **TILES, num_warps=8, num_stages=3)
    assert driver.launched[0].shared == 98_304
    assert "warpfit.dry_run tells" in said()[0]


def test_another_backend_runs_unchecked_and_says_so(gpu, said, monkeypatch):
    driver = gpu("h100")
    monkeypatch.setattr(warpfit._devices, "_arch_of", lambda target: None)
    warpfit.portable(kernels.scale())[(1, 70_000)](*kernels.vector(), BLOCK=256)
    assert len(driver.launched) == 1 and "not checked" in said()[0]


def test_the_interpreter_runs_unchecked_and_says_so(said):
    class InterpretedFunction:
        fn = kernels.scale().fn

    kernel = InterpretedFunction()
    assert warpfit.portable(kernel) is kernel
    assert "not checked" in said()[0]


@pytest.mark.parametrize(
    ("decorate", "message"),
    [
        (lambda: warpfit.portable(lambda: None), "above @triton.jit"),
        (lambda: warpfit.portable(indexing="strided"), "`indexing`"),
        (lambda: warpfit.portable(indexing="direct, offset"), "`direct`, `stride` or `infer`"),
        (lambda: warpfit.portable(allow="grid-dim"), "only the policy rules"),
        (lambda: warpfit.portable(also="mi3000"), "unknown device"),
    ],
)
def test_a_wrong_declaration_fails_at_once(decorate, message):
    with pytest.raises(warpfit.InvalidInput, match=message):
        decorate()
