"""Launches are judged by the kernel's code, with their real arguments."""

import inspect
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import kernels
import known_kernels
import pytest
import triton
import triton.language as tl

import warpfit
from warpfit import FakeTensor
from warpfit._triton.parameters import integer_paths

X = FakeTensor("float32", 2**33)
TARGETS = ["h100", "mi300x"]

# Model-labelled: a launch that is just safe, one that is just not, and the line that wraps.
KNOWN = {
    "add_vectors": (
        ((2**21,), X, X, X, 2**31 - 1),
        ((2**21 + 1,), X, X, X, 2**31 - 1),
        "at = tl.program_id(0) * BLOCK",
    ),
    "softmax_rows": (
        ((2**21,), X, X, 1024, 1000),
        ((2**21 + 1,), X, X, 1024, 1000),
        "start = tl.program_id(0) * stride",
    ),
    "double_rows": (((100_000,), X, 128_256, 128_256), None, None),
    "row_totals": (((42_731,), X, X, 50_257), ((42_732,), X, X, 50_257), "start = (row * stride)"),
    "square_rows": (((132,), X, 2**22, 512), ((132,), X, 2**22 + 1, 512), "row"),
    "copy_tiles": (
        ((8192, 256), X, X, 2**18, 8192),
        ((8193, 256), X, X, 2**18 + 1, 8192),
        "at = row[:, None] * cols",
    ),
    "clear_heads": (
        ((8, 30), X, 300_000_000, 10_000_000),
        ((9, 30), X, 300_000_000, 10_000_000),
        "tl.program_id(0) * batch_stride",
    ),
}


def known(name):
    return triton.jit(getattr(known_kernels, name).fn)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", KNOWN)
def test_known_answers_with_no_gpu(name, target):
    safe, unsafe, text = KNOWN[name]
    result = warpfit.compile_for(target, known(name), *safe)
    assert result.verdict == "fits" and not result.warnings
    assert "index-width" not in result.unchecked, result.gap
    if unsafe:
        (violation,) = warpfit.compile_for(target, known(name), *unsafe).violations
        assert (violation.rule, violation.limit) == ("index-width", 2**31 - 1)
        assert Path(violation.file).name == "known_kernels.py"
        assert text in inspect.getsource(known_kernels).splitlines()[violation.line - 1]
        assert f"known_kernels.py:{violation.line}\n   | " in str(violation)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", [name for name in KNOWN if KNOWN[name][1]])
def test_known_answers_on_a_warm_kernel(gpu, said, name, target):
    driver, kernel = gpu(target), warpfit.portable(known(name))
    (grid, *args), (larger, *unsafe), text = KNOWN[name]
    for _ in range(2):
        kernel[(1,)](*args)
        kernel[grid](*args)
        with pytest.raises(warpfit.Refused, match="index-width") as raised:
            kernel[larger](*unsafe)
        assert text in raised.value.result.violations[0].source_line
    assert len(driver.launched) == 4 and not said()


@pytest.mark.parametrize("target", TARGETS)
def test_a_finding_names_this_copy_of_a_kernel_that_another_put_in_the_cache(target, tmp_path):
    for copy in ("first", "second"):
        path = tmp_path / copy / "kernels.py"
        path.parent.mkdir()
        shutil.copy(kernels.__file__, path)
        kernel = runpy.run_path(str(path))["fill_rows"]()
        (violation,) = warpfit.compile_for(target, kernel, (20_000,), X, 128_256).violations
        assert violation.file == str(path) and "* stride" in violation.source_line
        shutil.rmtree(path.parent)


@pytest.mark.parametrize("also", [None, "mi300x"])
def test_enable_refuses_only_the_sizes_that_wrap(gpu, also):
    driver, kernel = gpu("h100"), kernels.fill_rows()
    warpfit.enable(also=also)
    for rows, stride in [(16, 128_256), (16_744, 128_256), (20_000, 1024)]:
        kernel[(rows,)](X, stride)
    with pytest.raises(warpfit.Refused, match=r"grid\.x = 16,744"):
        kernel[(20_000,)](X, 128_256)
    assert len(driver.launched) == 3


def test_index_width_can_be_allowed(gpu):
    driver = gpu("h100")
    for also in (None, "mi300x"):
        warpfit.portable(allow="index-width", also=also)(kernels.fill_rows())[(20_000,)](X, 128_256)
    assert len(driver.launched) == 2


@pytest.mark.parametrize("target", TARGETS)
def test_arguments_are_found_past_what_triton_drops_or_flattens(gpu, target):
    @triton.jit
    def nested(SIZE: tl.constexpr, step, absent, tensor, flag, scale, last=0):
        x, rows, stride = tensor[0], tensor[1][0], tensor[1][1]
        if flag and tl.program_id(0) < rows:
            tl.store(x + tl.program_id(0) * stride + step * tl.arange(0, SIZE) + last, scale)

    driver, kernel = gpu(target), warpfit.portable(nested)
    for rows, flag in [(16_736, True), (20_000, False)]:
        kernel[(20_000,)](128, 1, None, (X, (rows, 128_256)), flag, 0.5)
    launch = (128, 1, None, (X, (20_000, 128_256)))
    with pytest.raises(warpfit.Refused, match=r"`tensor\[1\]\[1\]`"):
        kernel[(20_000,)](*launch, scale=0.5, flag=True)
    assert len(driver.launched) == 2
    assert not warpfit.compile_for(target, kernel, (20_000,), *launch, scale=0.5, flag=True)


def test_parameters_that_do_not_match_give_no_values():
    assert integer_paths(["*fp32", "i32"], [8, 4, 8, 8]) == [None, (1,)]
    assert integer_paths(["*fp32", "i32"], [8, 8, 8, 8]) is None
    assert integer_paths(["*fp32", "i32"], [8, 4, 8]) is None
    described = integer_paths(["i32", "tensordesc<fp16[8]>", "i64"], [4, 128, 4, 8, 8, 8, 8])
    assert described == [(0,), None, None, None, (2,)]


def test_a_wrap_behind_a_branch_on_data_is_launched_and_logged_once(gpu, said):
    @triton.jit
    def fill_wanted(x, wanted, stride):
        if tl.load(wanted + tl.program_id(0)) > 0:
            tl.store(x + tl.program_id(0) * stride, 1.0)

    driver, kernel = gpu("h100"), warpfit.portable(fill_wanted)
    for rows in (20_000, 20_000, 30_000):
        kernel[(rows,)](X, X, 128_256)
    (message,) = said()
    assert "warning[index-width]" in message and "test_reading.py:" in message
    assert len(driver.launched) == 3


@pytest.mark.parametrize("target", TARGETS)
def test_infer_caps_a_kernel_that_is_proved_to_stride_and_no_other(gpu, target):
    driver = gpu(target)
    rows = 2**25 if target == "mi300x" else 70_000
    warpfit.portable(indexing="infer")(kernels.count_rows())[(1, rows)](X, rows)
    assert 1 < driver.launched[0].grid[1] < rows
    with pytest.raises(warpfit.Refused):
        warpfit.portable(kernels.count_rows())[(1, rows)](X, rows)
    with pytest.raises(warpfit.Refused):
        warpfit.portable(indexing="infer")(known("clear_heads"))[(1, rows)](X, 0, 0)


def test_a_refuted_contract_gets_no_cap_unless_that_is_allowed(gpu, said):
    driver, claim = gpu("h100"), {"indexing": ("direct", "stride")}
    kernel = warpfit.portable(**claim)(known("clear_heads"))
    for heads in (8, 9):
        kernel[(1, heads)](X, 128, 128)
    assert [message.count("warning[contract]") for message in said()] == [1]
    with pytest.raises(warpfit.Refused) as raised:
        kernel[(1, 70_000)](X, 128, 128)
    assert raised.value.rule == "contract"
    warpfit.portable(**claim, allow="contract")(known("clear_heads"))[(1, 70_000)](X, 128, 128)
    assert driver.launched[-1].grid == (1, 65_535, 1)


def test_a_kernel_for_amd_alone_is_said_to_be_unchecked(gpu, said):
    @triton.jit
    def copy(x):
        at = x + tl.arange(0, 256)
        moved = tl.inline_asm_elementwise(
            "v_mov_b32 $0, $1", "=v,v", [tl.load(at)], tl.float32, True, 1
        )
        tl.store(at, moved)

    result = warpfit.compile_for("mi300x", copy, (1,), X)
    assert result and "index-width" in result.unchecked and "no PTX" in str(result)
    driver = gpu("mi300x")
    warpfit.portable(copy)[(1,)](X)
    assert len(driver.launched) == 1 and "index-width is unchecked" in said()[0]


def test_run_refuses_a_wrap_and_records_the_arguments(tmp_path):
    (tmp_path / "script.py").write_text("""
import kernels, standin, warpfit
with standin.Slot() as slot:
    slot.install("h100")
    kernel = kernels.fill_rows()
    for stride in (1024, 1024, 128_256):
        kernel[(20_000,)](warpfit.FakeTensor("float32", 2**33), stride)
""")
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", ".")])
    done = subprocess.run(
        [sys.executable, "-m", "warpfit", "run", "script.py"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path, "PYTHONUTF8": "1", "WARPFIT_RECORD": "seen.jsonl"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 1 and "error[index-width]" in done.stderr
    records = map(json.loads, (tmp_path / "seen.jsonl").read_text().splitlines())
    assert [record["args"] for record in records] == [[None, 1024], [None, 128_256]]
