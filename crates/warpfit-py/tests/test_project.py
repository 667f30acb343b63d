"""The dry run of a whole PyTorch project, before and after its port to an MI300X."""

import json
import re
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.torch

PORT = {
    "loss.py": [
        ("num_warps=32", "num_warps=16 if platform.is_hip() else 32"),
        ("tl.program_id(0) * stride", "tl.program_id(0).to(tl.int64) * stride"),
    ],
    "activation.py": [
        ("[4, 32]", "[4, 16] if platform.IS_AMD else [4, 32]"),
        ("num_warps = 32", "num_warps = 16 if platform.IS_AMD else 32"),
        ("HAS_PTX=True, maxnreg=64", "HAS_PTX=not platform.IS_AMD"),
    ],
    "product.py": [("BLOCK=256", "BLOCK=128")],
}


@pytest.fixture
def project(tmp_path):
    shutil.copytree(Path(__file__).with_name("project"), tmp_path, dirs_exist_ok=True)
    return tmp_path


def port(project):
    for name, edits in PORT.items():
        text = (project / "tinyops" / name).read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (project / "tinyops" / name).write_text(text)


def label(site):
    """The comment on the line of a site."""
    file, _, line = site.rpartition(":")
    return Path(file).read_text().splitlines()[int(line) - 1].rpartition("# ")[2]


def dry_run(run, project, device):
    done = run("--dry", device, "--report", "report.json", "-m", "pytest", "tests")
    report = json.loads((project / "report.json").read_text())
    violations = [own for kernel in report["kernels"] for own in kernel["violations"]]
    found = {(label(own["site"]), own["rule"]): own for own in violations}
    warnings = [own for kernel in report["kernels"] for own in kernel["warnings"]]
    return done, report, found, warnings


def test_each_change_that_the_port_needs_is_named(run, project):
    done, report, found, (warning,) = dry_run(run, project, "mi300x")
    assert done.returncode == 1
    assert found.keys() == {
        ("forward", "threads-per-block"),
        ("forward", "index-width"),
        ("backward", "threads-per-block"),
        ("backward", "index-width"),
        ("options", "arch"),
        ("tile", "shared-memory"),
    }
    assert found["forward", "threads-per-block"]["launches"] == 2
    assert "grid.x = 16,744" in found["forward", "index-width"]["repair"]
    assert "BLOCK = 128 does" in found["tile", "shared-memory"]["repair"]
    assert "maxnreg=64" in done.stderr and "`ex2.approx.ftz.f32 $0, $1;`" in done.stderr
    assert "(num_warps=32) cannot run" in warning["message"]
    assert label(f"{warning['file']}:{warning['line']}") == "tuned"
    assert [label(own["site"]) for own in report["not_reached"]] == ["long rows", "bias", "unused"]
    assert [own["name"] for own in report["never_launched"]] == ["clear"]
    assert "4 passed, 1 xfailed" in done.stdout


def test_the_ported_project_is_clean_on_both_vendors(run, project):
    port(project)
    for device in ("mi300x", "h100"):
        done, report, found, warnings = dry_run(run, project, device)
        assert (done.returncode, found, warnings) == (0, {}, [])
        assert [own["verdict"] for own in report["kernels"]] == ["fits"] * 5
        assert [label(own["site"]) for own in report["not_reached"]] == ["bias", "unused"]
        assert any("test_exp2 (AssertionError)" in gap for gap in report["not_checked"])


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_the_plugin_fails_the_tests_that_have_findings(python, project, workers):
    done = python("-m", "pytest", "--warpfit=mi300x", "tests", *workers)
    assert done.returncode == 1 and "4 failed, 1 passed" in done.stdout
    under_the_test = done.stdout.split("_ test_matmul _")[1].split("\n_")[0].split("\n=")[0]
    finding = re.search(r"^error\[shared-memory\]: \w+: (.+)\n  at (.+)\n", under_the_test, re.M)
    assert finding and finding[2].endswith("product.py:16")
    assert f"  error[shared-memory]: {finding[1]}\n    at {finding[2]} (" in done.stdout
    assert "threads-per-block" not in under_the_test
    assert "4 of 5 kernels fail on AMD Instinct MI300X" in done.stdout
    assert "it ended with status" not in done.stdout
    port(project)
    assert python("-m", "pytest", "--warpfit=mi300x", "tests", *workers).returncode == 0


TRAIN = """
import torch, torch.distributed as dist, tinyops
dist.init_process_group("nccl")
rank = dist.get_rank()
torch.cuda.set_device(rank)
layer = torch.nn.Linear(2**17, 2**16, bias=False).cuda()
model = torch.nn.parallel.DistributedDataParallel(layer, device_ids=[rank])
rows = torch.tensor([4], device="cuda")
dist.all_reduce(rows)
x = torch.randn(rows.item(), 2**17, device="cuda")
tinyops.squared_error(model(x), torch.zeros(len(x), device="cuda")).backward()
print(f"{len(x)} {layer.weight.grad.device}", flush=True)  # One write: the ranks share stdout.
dist.destroy_process_group()
"""


def test_torchrun_with_a_model_that_no_memory_holds(run, project):
    (project / "train.py").write_text(TRAIN)
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    done = run("--dry", "mi300x", *torchrun.split(), "train.py", GLOO_SOCKET_IFNAME="lo")
    assert done.stdout.count("8 cuda:0") == done.stdout.count("8 cuda:1") == 1, done.stderr
    assert done.returncode == 1 and "loss.py:31 (2 launches)" in done.stderr
