"""`enable`, `python -m warpfit run`, and the Tritons that they accept."""

import json
import os
import sys

import kernels
import pytest
import triton
from triton.runtime.errors import OutOfResources

import warpfit

SCRIPT = """
import sys, kernels, standin
with standin.Slot() as slot:
    driver = slot.install(sys.argv[1])
    kernel = kernels.scale()
    for _ in range(3):
        kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)
print(__name__, sys.argv[2:], driver.launched[-1].num_warps)
sys.exit(7)
"""


@pytest.fixture(autouse=True)
def _scripts(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "idle.py").write_text("")


def test_enable_reaches_kernels_made_before_and_after_it_and_disable_undoes_it(gpu):
    driver = gpu("mi300x")
    before = kernels.scale()
    warpfit.enable()
    warpfit.enable()
    after = kernels.scale()
    for kernel in (before, after):
        kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)
    assert [seen.num_warps for seen in driver.launched] == [16, 16]
    warpfit.disable()
    for kernel in (before, after):
        with pytest.raises(OutOfResources, match="out of resource"):
            kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=32)


def test_enable_reaches_a_kernel_that_is_warm(gpu, said):
    gpu("h100")
    kernel = kernels.scale()
    kernel[(1, 70_000)](*kernels.vector(), BLOCK=2048, num_warps=32)
    warpfit.enable()
    with pytest.raises(warpfit.Refused, match="grid-dim"):
        kernel[(1, 70_000)](*kernels.vector(), BLOCK=2048, num_warps=32)
    warpfit.enable(also="mi300x")
    kernel[(1,)](*kernels.vector(), BLOCK=2048, num_warps=32)
    assert "MI300X" in said()[0]


def test_a_declaration_holds_under_enable_and_after_it(gpu):
    driver = gpu("h100")
    warpfit.enable()
    kernel = kernels.count_rows()
    kernel[(1, 1)](*kernels.vector())
    warpfit.portable(indexing="direct,stride")(kernel)
    kernel[(1, 70_000)](*kernels.vector())
    warpfit.disable()
    kernel[(1, 70_000)](*kernels.vector())
    assert [seen.grid[1] for seen in driver.launched] == [1, 65_535, 65_535]


@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
def test_run_repairs_a_program_and_keeps_its_arguments_and_status(run, program):
    done = run(*program, "mi300x", "--also", "-m", "--", "x")
    assert (done.returncode, done.stdout) == (7, "__main__ ['--also', '-m', '--', 'x'] 16\n")
    assert done.stderr.count("num_warps 32 → 16") == 1


def test_run_honours_the_environment(run, tmp_path):
    done = run("script.py", "h100", WARPFIT_ALSO="mi300x", WARPFIT_RECORD="launches.jsonl")
    assert done.stdout == "__main__ [] 32\n"
    assert done.stderr.count("on AMD Instinct MI300X the plan has num_warps 32 → 16") == 1
    (record,) = map(json.loads, (tmp_path / "launches.jsonl").read_text().splitlines())
    assert (record["name"], record["device"]) == ("scale", "sm_90")
    assert record["site"].endswith("script.py:7")
    assert warpfit.check(**record).verdict == "fits"
    assert warpfit.check(**record | {"device": "mi300x"}).violations[0].rule == "threads-per-block"


def test_run_reaches_the_processes_that_a_program_starts(run, tmp_path):
    child = "[sys.executable, 'script.py', sys.argv[1]]"
    (tmp_path / "parent.py").write_text(f"import subprocess, sys; subprocess.run({child})")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("print('own')")
    done = run("parent.py", "mi300x")
    assert done.stdout == "__main__ [] 16\n" and "no Triton launch" not in done.stderr
    assert "on AMD Instinct MI300X the plan" in run("--also", "mi300x", "parent.py", "h100").stderr
    path = os.pathsep.join(["own", *sys.path])
    assert run("parent.py", "h100", PYTHONPATH=path).stdout.count("own") == 2


def test_run_says_when_it_checked_nothing(run):
    done = run("idle.py")
    assert done.returncode == 0 and "no Triton launch was checked" in done.stderr


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        (["absent.py"], {}, "no file absent.py"),
        (["-m", "absent.sub"], {}, "no module absent.sub"),
        (["idle.py"], {"WARPFIT_ALSO": "mi3000"}, "WARPFIT_ALSO: unknown device"),
        (["--also", "mi3000", "idle.py"], {}, "unknown device"),
        ([], {}, "usage"),
    ],
)
def test_run_refuses_bad_usage(run, args, env, message):
    done = run(*args, **env)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


ENTRANCES = [warpfit.enable, warpfit.portable, lambda: warpfit.dry_run("mi300x")]


@pytest.mark.parametrize("enter", ENTRANCES)
@pytest.mark.parametrize("version", ["2.3.1", "3.4.0", "4.0.0", "unknown"])
def test_an_unsupported_triton_is_an_error(monkeypatch, enter, version):
    monkeypatch.setattr(triton, "__version__", version)
    with pytest.raises(warpfit.UnsupportedTriton, match=f"Triton {version} is installed"):
        enter()


def test_a_missing_triton_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(warpfit.UnsupportedTriton, match="cannot be imported"):
        warpfit.enable()


def test_a_newer_triton_is_accepted_only_while_it_goes_through_the_hooks(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.99.0+git1234")
    warpfit.portable(kernels.scale())
    monkeypatch.setattr(triton.runtime.JITFunction, "run", lambda self: self.launch_natively())
    with pytest.raises(warpfit.UnsupportedTriton, match="does not know"):
        warpfit.portable(kernels.scale())


def test_a_subcommand_of_the_command_is_pointed_there(python):
    done = python("-m", "warpfit", "watch", "--", "true")
    assert done.returncode == 2 and "`warpfit watch`" in done.stderr
