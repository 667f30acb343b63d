"""Python and the command give one answer. The command's `agreement.rs` compares its own ways in."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warpfit

TESTS = Path(__file__).parent
BINARY = TESTS.parents[1] / "warpfit-formats/tests/data/nvcc/app.sm_90.cubin"
FACTS = ["registers", "static_smem", "stack_bytes", "max_threads", "param_bytes", "arch"]

SCRIPT = """
import kernels, standin, warpfit
with standin.Slot() as slot:
    slot.install("h100")
    tiles = {"TILE": 128, "DEPTH": 64, "num_warps": 8, "num_stages": 3}
    kernels.matmul()[kernels.matmul_grid](*kernels.matrices(), **tiles)
    try:
        kernels.scale()[(65_536, 32_768)](*kernels.vector(), BLOCK=256)
    except warpfit.Refused as refused:
        print(refused.rule)
"""


@pytest.fixture(scope="module")
def command():
    """Call it with arguments and batch lines for the JSON, or the text, that `warpfit` prints."""
    build = ["cargo", "build", "--quiet", "--package", "warpfit-cli", "--message-format", "json"]
    built = subprocess.run(build, cwd=TESTS, stdout=subprocess.PIPE, text=True, check=True)
    artifacts = map(json.loads, built.stdout.splitlines())
    (program,) = filter(None, (artifact.get("executable") for artifact in artifacts))

    def command(*args, line=None, is_text=False):
        done = subprocess.run(
            [program, *args], input=json.dumps(line), capture_output=True, encoding="utf-8"
        )
        assert done.returncode != 2, done.stderr + done.stdout
        return done.stdout if is_text else json.loads(done.stdout)

    return command


def rules(findings):
    return {finding["rule"] for finding in findings}


def facts_of(kernel):
    return {key: kernel[key] for key in FACTS} | {
        "required_block": kernel["required_block"] or "none",
        "required_cluster": kernel["cluster"],
        "compiled_lanes": kernel["lanes"],
    }


launches = st.fixed_dictionaries(
    {
        "grid": st.sampled_from([8, 2**22, 2**24, [65_536, 32_766], [65_536, 32_768], [2, 65_536]]),
        "smem": st.sampled_from([0, 63_488, 65_536, 65_537, 131_072, 232_449]),
        "triton": st.booleans(),
    }
)
blocks = st.sampled_from([{"block": 256}, {"block": 1024}, {"num_warps": 4}, {"num_warps": 32}])
targets = st.sampled_from(["h200", "t4", "mi300x", "rx7900xtx"])


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(launch=launches, block=blocks, target=targets, which=st.integers(0, 4))
def test_every_way_in_gives_one_answer(command, launch, block, target, which):
    kernel = command("inspect", "--json", BINARY)["kernels"][which]
    keys = {"device": "h100", **launch, **block}
    record = keys | facts_of(kernel)
    result = warpfit.check(**record, also=target).to_dict()

    check = ["check", "--also", target, "--batch", "-"]
    assert command(*check, line=record) == result
    line = keys | {"from": str(BINARY), "kernel": kernel["name"]}
    from_file = command(*check, line=line)
    assert warpfit.check(**line, also=target).to_dict() == from_file
    # Only the file can show that it has no PTX.
    assert {key: value for key, value in from_file.items() if key != "gap"} == result

    at_home = rules(warpfit.check(**record).to_dict()["violations"])
    (ported,) = command("port", "-", "--to", target, "--json", line=record)["kernels"]
    assert rules(result["violations"]) == at_home | rules(ported["violations"])
    forecasts = [w for w in result["warnings"] if w["message"].startswith("forecast")]
    assert rules(forecasts) == rules(ported["forecasts"])


def test_a_finding_has_one_look(command, tmp_path):
    code = TESTS.parents[1] / "warpfit-cli/tests/files/data/cases.ptx"
    variants = [{"name": "wide", "grid": 2**24}, {"name": "tall", "grid": [1, 2**32]}]
    (tmp_path / "variants").write_text(json.dumps(variants))
    keys = {"from": code, "kernel": "pack_signs", "block": 256}
    flags = [f"--{key}={value}" for key, value in keys.items()] + ["--device=mi300x"]

    refused = warpfit.plan("mi300x", **keys, variants=variants).violations
    assert any(own.note and own.variant for own in refused)
    text = command("plan", *flags, "--variants", tmp_path / "variants", is_text=True)
    assert text.startswith("\n".join(map(str, refused)))

    (lanes,) = (own for own in warpfit.check("mi300x", **keys).warnings if own.rule == "lanes")
    assert lanes.source_line and str(lanes) in command("check", *flags, is_text=True)
    assert textwrap.indent(str(lanes), "  ") in command("port", code, "--to=mi300x", is_text=True)


def test_a_triton_launch_and_its_record_get_one_answer(command, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    path = os.pathsep.join([str(TESTS), os.environ.get("PYTHONPATH", ".")])
    hooks = {"WARPFIT_ALSO": "mi300x", "WARPFIT_RECORD": "launches.jsonl"}
    done = subprocess.run(
        [sys.executable, "-m", "warpfit", "run", "script.py"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path, "PYTHONUTF8": "1", **hooks},
        capture_output=True,
        encoding="utf-8",
    )
    matmul, scale = map(json.loads, (tmp_path / "launches.jsonl").read_text().splitlines())

    checked = command("check", "--also", "mi300x", "--batch", "-", line=matmul)
    (ported,) = command("port", "-", "--to", "mi300x", "--json", line=matmul)["kernels"]
    assert (checked["verdict"], ported["verdict"]) == ("unknown", "unknown")
    (warning,), (forecast,) = checked["warnings"], ported["forecasts"]
    assert forecast["message"] in warning["message"] and warning["message"] in done.stderr

    checked = command("check", "--batch", "-", line=scale)
    (ported,) = command("port", "-", "--to", "h100", "--json", line=scale)["kernels"]
    assert done.stdout == "launcher-overflow\n"
    assert rules(checked["violations"]) == rules(ported["violations"]) == {"launcher-overflow"}
