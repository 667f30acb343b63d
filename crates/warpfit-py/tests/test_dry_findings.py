"""What a dry run says of a kernel that the target cannot compile or hold."""

import inspect
import json
import os
import subprocess
import sysconfig
from pathlib import Path

import kernels
import pytest
import triton
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.language.extra.cuda import libdevice
from triton.runtime.errors import OutOfResources

import warpfit
from warpfit._triton import workers

X = warpfit.FakeTensor("float32", 4096)
HALVES = warpfit.FakeTensor("float16", 2**16)


@triton.jit
def assembly(x, CODE: tl.constexpr, CONSTRAINTS: tl.constexpr):
    values = tl.load(x + tl.arange(0, 64))
    values = tl.inline_asm_elementwise(CODE, CONSTRAINTS, [values], tl.float32, True, 1)
    tl.store(x + tl.arange(0, 64), values)


@triton.jit
def nvidias_library(x):
    tl.store(x, libdevice.tanh(tl.load(x)))


@triton.jit
def asserting(x, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK <= 256, "the block is too large")
    tl.store(x + tl.arange(0, BLOCK), 0)


@triton.jit
def one_tile(a, c, HEAD: tl.constexpr, BLOCK_M: tl.constexpr):
    at = tl.arange(0, BLOCK_M)[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    square = tl.arange(0, HEAD)[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(a + square)))


def tuned(kernel, *configs):
    return triton.autotune([triton.Config(*config) for config in configs], key=[])(kernel)


@pytest.mark.parametrize(
    ("kernel", "args", "home", "away", "cause"),
    [
        (assembly, ["ex2.approx.f32 $0, $1;", "=r,r"], "h100", "mi300x", "inline PTX"),
        (assembly, ["tanh.approx.f32 $0, $1;", "=f,f"], "h100", "mi300x", "inline PTX"),
        (assembly, ["v_exp_f32 $0, $1", "=v,v"], "mi300x", "h100", "inline AMD assembly"),
        (nvidias_library, [], "h100", "mi300x", "`__nv_tanhf`"),
    ],
)
def test_one_vendors_code_is_named_and_the_run_goes_on(kernel, args, home, away, cause):
    assert warpfit.compile_for(home, kernel, (1,), X, *args).verdict == "fits"
    with warpfit.dry_run(away) as results:
        kernel[(1, 70_000)](X, *args)
        kernels.scale()[(1,)](*kernels.vector(), BLOCK=256)
    assert [result.verdict for result in results] == ["fails", "fits"]
    grid, code = results[0].violations
    assert (grid.rule, code.rule, code.file) == ("grid-dim", "arch", __file__)
    assert cause in code.message and code.source_line in inspect.getsource(kernel.fn)
    assert "inline_asm" in code.source_line or "libdevice" in code.source_line


@pytest.mark.parametrize(
    ("device", "code", "constraints"),
    [("h100", "// v_mov_b32 on AMD", "=r,0"), ("mi300x", "// mov.b32 on NVIDIA", "=v,0")],
)
def test_a_comment_in_assembly_is_no_finding(device, code, constraints):
    assert warpfit.compile_for(device, assembly, (1,), X, code, constraints).verdict == "fits"


@pytest.mark.parametrize(
    ("device", "option"),
    [("mi300x", {"maxnreg": 128}), ("mi300x", {"num_ctas": 2}), ("a100", {"num_ctas": 2})]
    + [("h100", {"waves_per_eu": 2})],
)
def test_an_option_that_the_target_lacks_is_named_beside_the_rest(device, option):
    result = warpfit.compile_for(
        device, kernels.scale(), (1, 70_000), *kernels.vector(), BLOCK=256, **option
    )
    ((name, value),) = option.items()
    assert [violation.rule for violation in result.violations] == ["grid-dim", "arch"]
    assert f"{name}={value}" in result.violations[1].message


def test_an_option_that_no_target_has_is_the_programs_error():
    with pytest.raises(KeyError, match="num_wraps"):
        warpfit.compile_for("mi300x", kernels.scale(), (1,), X, 1, BLOCK=256, num_wraps=4)


def test_an_error_of_the_compiler_has_its_line():
    (violation,) = warpfit.compile_for("mi300x", asserting, (1,), X, 512).violations
    assert "the block is too large" in violation.message
    assert violation.source_line.startswith("tl.static_assert")


def test_a_full_disk_is_no_fault_of_the_kernel(tmp_path, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = kernels.fill_rows()
    with monkeypatch.context() as patch:
        patch.setattr(triton.runtime.cache.FileCacheManager, "put", full)
        result = warpfit.compile_for("mi300x", kernel, (1,), X, 128)
    assert result.verdict == "unknown" and "No space left" in result.undecided
    assert warpfit.compile_for("mi300x", kernel, (1,), X, 128).verdict == "fits"


def test_a_result_names_its_kernel_and_its_site():
    line = inspect.currentframe().f_lineno + 1
    result = warpfit.compile_for("mi300x", kernels.scale(), (1,), X, 1, BLOCK=2048, num_warps=32)
    message = result.violations[0].message
    assert str(result).startswith(
        f"error[threads-per-block]: scale: {message}\n  at {__file__}:{line}\n  help: "
    )


def test_configurations_that_the_autotuner_passes_over_are_warnings():
    kernel = tuned(asserting, ({"BLOCK": 128}, 32), ({"BLOCK": 256}, 32), ({"BLOCK": 256}, 4))
    kernel.configs.append(triton.Config({"BLOCK": 512}, 4))
    result = warpfit.compile_for("mi300x", kernel, (1,), X)
    assert [own.verdict for own in result.configs] == ["fails", "fails", "fits", "fails"]
    warps, asserted = (warning.message for warning in result.warnings)
    assert result.verdict == "fits" and not hasattr(kernel, "best_config")
    assert "(BLOCK=128, num_warps=32; BLOCK=256, num_warps=32) cannot run: 32 warps" in warps
    assert "(BLOCK=512, num_warps=4) cannot run" in asserted


def test_a_configuration_whose_failure_the_autotuner_does_not_catch_fails_the_launch():
    kernel = tuned(asserting, ({"BLOCK": 256},), ({"BLOCK": 128},))
    result = warpfit.compile_for("h100", kernel, lambda meta: (1, 2**23 // meta["BLOCK"]), X)
    assert (result.config["BLOCK"], result.violations[0].rule) == (128, "grid-dim")


def test_port_warns_of_such_a_configuration_in_the_cache_until_it_is_launched(
    tmp_path, monkeypatch
):
    def port():
        command = [
            Path(sysconfig.get_path("scripts"), "warpfit"),
            "port",
            tmp_path,
            "--to",
            "mi300x",
        ]
        done = subprocess.run([*command, "--json"], capture_output=True)
        report = json.loads(done.stdout)
        # The PTX that was made only to be read is no build for NVIDIA.
        assert report["warnings"] == []
        (kernel,) = report["kernels"]
        return done.returncode, [own["message"] for own in kernel["warnings"]]

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = kernels.scale()
    warpfit.compile_for("mi300x", tuned(kernel, ({}, 4), ({}, 32)), (1,), X, 8, BLOCK=2048)
    status, (warning,) = port()
    assert status == 0 and "(num_warps=32) cannot run" in warning
    options = triton.Config({}, 32).all_kwargs()
    warpfit.compile_for("mi300x", kernel, (1,), X, 8, BLOCK=2048, **options)
    assert port() == (1, [])


def test_the_help_has_the_most_stages_that_fit():
    def judged(stages):
        tile = {"TILE": 128, "DEPTH": 64, "num_warps": 8, "num_stages": stages}
        return warpfit.compile_for("mi300x", kernels.matmul(), (8, 8), *kernels.matrices(), **tile)

    assert judged(5).violations[0].help.startswith("num_stages = 3 fits, with 65,536 bytes")
    assert judged(3) and not judged(4)


@pytest.mark.parametrize("decorate", [lambda kernel: kernel, warpfit.portable])
def test_where_no_stages_fit_the_help_has_a_tile_that_does(decorate):
    def judged(side):
        kernel = decorate(triton.jit(one_tile.fn))
        return warpfit.compile_for("mi300x", kernel, (1,), HALVES, X, 128, side, num_warps=16)

    failed = judged(1024)
    side = int(failed.violations[0].help.split("BLOCK_M = ")[1].split()[0])
    assert failed.verdict == "fails" and judged(side) and not judged(2 * side)


def test_an_error_that_the_program_handles_is_raised_for_it():
    with warpfit.dry_run("mi300x", pretend=True) as results:
        for warps in (32, 16, 8):
            try:
                kernels.scale()[(1,)](*kernels.vector(), BLOCK=2048, num_warps=warps)
                break
            except OutOfResources:
                continue
        with pytest.raises(CompileTimeAssertionFailure):
            asserting[(1,)](X, 512)
    assert warps == 16 and [result.verdict for result in results] == ["fits"]


def test_an_autotuner_of_the_programs_own_passes_over_what_cannot_run():
    class Own(triton.runtime.Autotuner):
        run = triton.runtime.Autotuner.run

    def timed(call, quantiles):
        call()
        return [1.0] * 3

    configs = [triton.Config({}, warps) for warps in (32, 4)]
    kernel = Own(kernels.scale(), ["x", "n"], configs, [], None, None, do_bench=timed)
    with warpfit.dry_run("mi300x", pretend=True) as results:
        kernel[(1,)](*kernels.vector(), BLOCK=2048)
    assert kernel.best_config.num_warps == 4 and all(results)


def test_a_compiled_kernel_can_be_asked_and_launched():
    with warpfit.dry_run("mi300x") as results:
        compiled = kernels.fill_rows().warmup(X, 128_256, grid=(1,))
        compiled._init_handles()
        assert 0 < compiled.n_regs <= 512
        for rows in (16, 20_000):
            compiled[(rows, 1, 1)](X, 128_256)
    assert [result.verdict for result in results] == ["fits", "fails"]


def test_a_kernel_of_triton_compile_is_judged():
    source = triton.compiler.ASTSource(kernels.fill_rows(), {"x": "*fp32", "stride": "i32"})
    with warpfit.dry_run("mi300x") as results:
        triton.compile(source, options={"num_warps": 32})[(20_000, 1, 1)](X, 128_256)
    assert {own.rule for own in results[0].violations} == {"threads-per-block", "index-width"}


def test_workers_run_side_by_side_and_say_what_takes_long(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_BETWEEN_PROGRESS", 0.1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 1})
    said, (heard, told) = [], os.pipe()
    pool = workers.Workers(said.append)
    pool.seconds_allowed = 1.5
    listener = pool.add("the listener", lambda: iter([os.read(heard, 5)]))
    pool.add("the teller", lambda: iter([os.write(told, b"hello")]))
    assert pool.finish(listener).results == [b"hello"]
    stuck = pool.finish(pool.add("the stuck one", lambda: iter([os.read(heard, 1)])))
    assert stuck.cut_short == "took more than 1.5 s"
    assert any("2 compiled, 1 to go" in line and "the stuck one" in line for line in said)
