"""`python -m warpfit run --dry` and `pytest --warpfit`, on programs that need no PyTorch."""

import json
import textwrap
from pathlib import Path

import pytest

import warpfit
from warpfit._dry.unreached import Reach, unreached

PRELUDE = """
import os, sys, kernels
kernel = kernels.scale()
def launch(warps):
    kernel[(2,)](*kernels.vector(), BLOCK=2048, num_warps=warps)
"""


@pytest.fixture
def dry(run, tmp_path):
    def dry(body, *flags, **env):
        (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(body))
        done = run("--dry", "mi300x", "--report", "report.json", *flags, "program.py", **env)
        return done, json.loads((tmp_path / "report.json").read_text())

    return dry


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("launch(16)", 0),
        ("launch(32); launch(16)", 1),
        ("launch(16); assert 1 == 2", 0),
        ("launch(16); sys.exit('the results differ')", 0),
        ("launch(32); raise RuntimeError", 1),
        ("launch(16); raise RuntimeError", 2),
        ("import absent", 2),
        ("launch(16); sys.exit(7)", 7),
        ("pass", 3),
        ("assert 1 == 2", 3),
        ("launch(16); os.kill(os.getpid(), 15)", 130),
    ],
)
def test_the_status_is_what_was_found_or_that_the_program_could_not_run(dry, body, status):
    done, report = dry(body)
    assert done.returncode == status and report["answer"] in done.stderr and not done.stdout
    has_ended_early = any("it ended with status" in gap for gap in report["not_checked"])
    assert has_ended_early == any(
        word in body for word in ("assert", "exit", "raise", "abs", "kill")
    )


WRAPS = """
import known_kernels, subprocess, warpfit
x = warpfit.FakeTensor("float32", 2**32)
if sys.argv[1:]:
    known_kernels.row_totals[(2**16,)](x, x, 2**16)
else:
    subprocess.run([sys.executable, __file__, "child"], check=True)
"""


def test_a_rule_can_be_allowed_in_every_process(dry, run):
    done, report = dry(WRAPS)
    (violation,) = report["kernels"][0]["violations"]
    assert (done.returncode, violation["rule"]) == (1, "index-width")
    done, report = dry(WRAPS, "--allow", "contract,index-width")
    assert (done.returncode, report["kernels"][0]["verdict"]) == (0, "fits")
    refused = run("--dry", "mi300x", "--allow", "grid-dim", "program.py")
    assert refused.returncode == 2 and "only the policy rules" in refused.stderr


def test_launches_are_counted_and_recorded_with_their_site(dry, tmp_path):
    done, report = dry("for _ in range(3): launch(32)", "--report=page.html", WARPFIT_RECORD="r")
    (kernel,) = report["kernels"]
    (violation,) = kernel["violations"]
    site = f"{tmp_path / 'program.py'}:5"
    assert (kernel["sites"], violation["site"], violation["launches"]) == ([site], site, 3)
    assert json.loads((tmp_path / "r").read_text())["site"] == site
    assert site in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    "start",
    [
        "threading.Thread(target=launch, args=(32,)).start()",
        "multiprocessing.get_context('spawn').Process(target=launch, args=(32,)).start()",
        "multiprocessing.get_context('fork').Process(target=launch, args=(32,)).start()",
        "subprocess.run([sys.executable, '-c', 'import program; program.launch(32)'])",
    ],
)
def test_threads_and_processes_are_part_of_the_run(dry, start):
    imports = "import multiprocessing, subprocess, threading"
    done, report = dry(f"{imports}\nif __name__ == '__main__': launch(16); {start}")
    assert (done.returncode, report["launches"]) == (1, 2)
    assert report["kernels"][0]["violations"][0]["launches"] == 1


def test_a_second_run_starts_no_worker(dry, tmp_path):
    body = "os.register_at_fork(before=lambda: print('fork')); launch(32); launch(16)"
    outputs = [dry(body, TRITON_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2)]
    assert [done.stdout.count("fork") for done, _ in outputs] == [2, 0]
    assert outputs[0][1] == outputs[1][1]


def test_a_compile_that_is_given_up_is_no_pass_and_hides_no_failure(dry, tmp_path):
    cache = str(tmp_path / "cache")
    slowly = "import time; os.register_at_fork(after_in_child=lambda: time.sleep(60))\n"
    done, report = dry(f"{slowly}launch(16)", "--compile-limit=0.2", TRITON_CACHE_DIR=cache)
    assert done.returncode == 3 and "took more than 0.2 s" in report["kernels"][0]["undecided"][0]
    done, _ = dry(f"{slowly}launch(32)", "--compile-limit=0.2", TRITON_CACHE_DIR=cache)
    assert done.returncode == 1


def test_a_kernel_can_be_ignored_and_the_interpreter_is_not_in_the_way(dry):
    body = """
        os.environ["TRITON_INTERPRET"] = "1"
        launch(32)
        kernels.fill_rows()[(1,)](kernels.vector()[0], 128)
    """
    done, report = dry(body, "--ignore=sc*", TRITON_INTERPRET="1")
    assert (done.returncode, report["ignored"], report["launches"]) == (0, ["scale"], 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dry", "mi3000"], "unknown device"),
        (["--dry", "mi300x", "--report", "report.txt"], ".json or .html"),
        (["--dry", "mi300x", "--report", "absent/report.json"], "no such folder"),
        (["--dry", "mi300x", "--compile-limit", "0"], "above 0"),
        (["--dry", "mi300x", "--also", "h100"], "one target"),
        (["--report", "report.json"], "--report needs --dry"),
    ],
)
def test_bad_usage_is_refused_before_the_program_runs(run, tmp_path, flags, message):
    (tmp_path / "program.py").write_text("print('ran')")
    done = run(*flags, "program.py")
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


@pytest.mark.parametrize(
    ("test", "status", "summary"),
    [
        ("launch(32)", 1, "1 failed, 1 passed"),
        ("launch(16); assert 1 == 2", 0, "1 passed, 1 xfailed"),
        ("launch(16); 1 / 0", 0, "1 passed, 1 xfailed"),
        ("import absent", 2, "1 failed, 1 passed"),
        ("kernel[(1,)]()", 2, "1 failed, 1 passed"),
    ],
)
def test_the_plugin_and_the_command_agree(python, run, tmp_path, test, status, summary):
    tests = f"def test_this(): {test}\ndef test_next(): launch(16)\n"
    (tmp_path / "test_it.py").write_text(PRELUDE + tests)
    done = python("-m", "pytest", "--warpfit=mi300x")
    assert done.returncode == status and summary in done.stdout
    assert run("--dry", "mi300x", "-m", "pytest").returncode == status


def test_the_plugin_does_nothing_unasked_and_passes_nothing_unchecked(python, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test(): assert 'triton' not in sys.modules"
    )
    assert python("-m", "pytest").returncode == 0
    assert python("-m", "pytest", "--warpfit=mi300x").returncode == 3
    done = python("-m", "pytest", "--warpfit=mi3000")
    assert done.returncode == 4 and "unknown device" in done.stderr


def test_warpfit_in_the_working_folder_is_not_taken_for_the_program():
    folder = str(Path(warpfit.__file__).parent)
    missed = unreached(folder, Reach([], [], [], []), lambda name: False, lambda warps: False)
    assert missed == {"never_launched": [], "not_reached": []}


def test_a_suite_whose_warnings_are_errors_runs(run, tmp_path):
    (tmp_path / "test_it.py").write_text(f"{PRELUDE}\ndef test_it(): launch(4)")
    quiet = {"TRITON_DEFAULT_FP_FUSION": "1"}  # Triton 3.9 warns when this is unset.
    done = run("--dry", "mi300x", "-m", "pytest", "-W", "error::pytest.PytestWarning", **quiet)
    assert (done.returncode, "1 passed in" in done.stdout) == (0, True), done.stdout + done.stderr


def test_many_configurations_that_fail_alike_take_one_note(dry):
    done, report = dry("""
        import triton
        configs = [triton.Config({"BLOCK": 2048}, warps) for warps in (1, 2, 4, 8, 16)]
        triton.autotune(configs, key=[])(kernel)[(1, 70_000)](*kernels.vector())
    """)
    (note,) = (own for own in report["kernels"][0]["notes"] if "configuration" in own)
    assert done.returncode == 1 and note.endswith("and in 4 more")
