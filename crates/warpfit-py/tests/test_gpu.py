"""On a real GPU: `pytest -m gpu`."""

import re

import kernels
import pytest
import triton
from triton.runtime.errors import OutOfResources

import warpfit

pytestmark = pytest.mark.gpu


@pytest.fixture
def torch():
    import torch

    return torch


def test_pytorch_and_triton_agree_on_the_live_device(torch):
    from triton.runtime.driver import driver

    from_triton = warpfit._devices.from_triton(driver.active, 0)
    assert warpfit.device() == warpfit.device(torch.device("cuda:0")) == from_triton
    assert from_triton.name == torch.cuda.get_device_name() and not from_triton.warnings
    with pytest.raises(warpfit.InvalidInput, match="not a GPU"):
        warpfit.device(torch.device("cpu"))


def test_a_matmul_with_too_many_stages_runs_and_is_right(torch, said):
    # Small whole numbers make the product exact.
    a, b = torch.randint(-1, 2, (2, 1024, 1024), device="cuda").half()
    c = torch.zeros_like(a)

    def launch(kernel):
        return kernel[kernels.matmul_grid](
            a, b, c, 1024, TILE=128, DEPTH=64, num_warps=8, num_stages=9
        )

    with pytest.raises(OutOfResources, match="shared memory") as raised:
        launch(kernels.matmul())
    compiled = launch(warpfit.portable(kernels.matmul()))
    assert torch.equal(c.double(), a.double() @ b.double())
    assert compiled.metadata.num_stages < 9
    print(raised.value, said(), compiled.metadata.shared)


def test_a_grid_that_triton_skips_in_silence_is_refused(torch):
    x = torch.ones(256, device="cuda")
    kernels.scale()[(131_072, 32_768)](x, 256, BLOCK=256)
    assert x.sum() == 256, "this Triton did launch it"
    with pytest.raises(warpfit.Refused):
        warpfit.portable(kernels.scale())[(131_072, 32_768)](x, 256, BLOCK=256)


def test_rows_beyond_an_int_are_refused_before_anything_runs(torch):
    x = torch.zeros(20_000, 128_256, dtype=torch.float16, device="cuda")
    kernel = kernels.fill_rows()
    warpfit.enable()
    with pytest.raises(warpfit.Refused, match=r"kernels\.py:\d+\n.*\* stride") as raised:
        kernel[(20_000,)](x, x.stride(0))
    print(raised.value)
    assert x[:, 0].sum(dtype=torch.int64) == 0
    kernel[(16_744,)](x, x.stride(0))
    assert x[:, 0].sum(dtype=torch.int64) == 16_744


def test_an_inferred_stride_does_all_the_work_once(torch):
    table = torch.zeros(70_000, 4, dtype=torch.int32, device="cuda")
    warpfit.portable(indexing="infer")(kernels.count_rows())[(4, 70_000)](table, 70_000)
    assert (table == 1).all()


def test_a_capped_grid_does_all_the_work_once_also_in_a_graph(torch):
    table = torch.zeros(70_000, 4, dtype=torch.int32, device="cuda")
    kernel = warpfit.portable(indexing=("direct", "stride"))(kernels.count_rows())
    kernel[(4, 70_000)](table, 70_000)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel[(4, 70_000)](table, 70_000)
    graph.replay()
    assert (table == 2).all()


def test_a_dry_run_with_cpu_or_meta_tensors_matches_the_real_call(torch):
    options = {"TILE": 128, "DEPTH": 64, "num_warps": 8, "num_stages": 2}

    def matrices(device):
        return (*torch.empty(3, 1024, 1024, dtype=torch.half, device=device), 1024)

    real = kernels.matmul()[(8, 8)](*matrices("cuda"), **options).metadata.shared
    for args in (matrices("cpu"), matrices("meta"), kernels.matrices()):
        for device, smem in (("live", real), ("mi300x", 32_768)):
            result = warpfit.compile_for(device, kernels.matmul(), (8, 8), *args, **options)
            assert result.smem == smem


def test_a_tuned_matmul_of_which_no_configuration_fits(torch):
    a, b = torch.randint(-1, 2, (2, 1024, 1024), device="cuda").half()
    c = torch.zeros_like(a)
    configs = [triton.Config({"TILE": 128, "DEPTH": 64}, warps, 8) for warps in (8, 64)]
    kernel = warpfit.portable(triton.autotune(configs, key=["n"])(kernels.matmul()))
    kernel[kernels.matmul_grid](a, b, c, 1024)
    assert torch.equal(c.double(), a.double() @ b.double())


def test_clusters_and_cooperative_grids(torch):
    kernel = warpfit.portable(kernels.scale())
    x = torch.ones(4096, device="cuda")
    clusters = torch.cuda.get_device_capability() >= (9, 0) and not torch.version.hip
    kernel[(4,)](x, 4096, BLOCK=1024, num_ctas=2 if clusters else 1)
    with pytest.raises(warpfit.Refused, match="residency") as raised:
        kernel[(10**6,)](x, 4096, BLOCK=1024, launch_cooperative_grid=True)
    kernel[(raised.value.limit,)](x, 4096, BLOCK=1024, launch_cooperative_grid=True)
    assert (x == 4).all()


def test_torch_compile_still_takes_a_portable_kernel(torch):
    kernel = warpfit.portable(kernels.scale())
    warpfit.enable()

    @torch.compile(fullgraph=True)
    def doubled(x):
        y = x + 1
        kernel[(4,)](y, 4096, BLOCK=1024)
        return y

    assert (doubled(torch.ones(4096, device="cuda")) == 4).all()


def liger_steps(torch):
    """Forward and backward through Liger's operators, most at widths where it takes 32 warps."""
    from liger_kernel import ops

    torch.manual_seed(0)

    def random(*shape):
        return torch.randn(*shape, device="cuda", dtype=torch.bfloat16, requires_grad=True)

    wide, vocabulary = 20_000, 128_256
    labels = torch.randint(vocabulary, (64,), device="cuda")
    cases = [
        (lambda x, w: ops.LigerRMSNormFunction.apply(x, w, 1e-6), random(64, wide), random(wide)),
        (
            lambda x, w, b: ops.LigerLayerNormFunction.apply(x, w, b, 1e-6),
            random(64, 4096),
            random(4096),
            random(4096),
        ),
        (ops.LigerGELUMulFunction.apply, random(64, wide), random(64, wide)),
        (ops.LigerSiLUMulFunction.apply, random(64, wide), random(64, wide)),
        (ops.LigerSoftmaxFunction.apply, random(64, wide)),
        (lambda x: ops.LigerCrossEntropyFunction.apply(x, labels, None)[0], random(64, vocabulary)),
        (
            lambda x, w: ops.LigerFusedLinearCrossEntropyFunction.apply(x, w, labels)[0],
            random(64, 128),
            random(vocabulary, 128),
        ),
    ]
    tensors = []
    for operator, *inputs in cases:
        output = operator(*[tensor.clone() for tensor in inputs])
        tensors.append(output.detach().clone())
        tensors += torch.autograd.grad(output, inputs, torch.randn_like(output))
    return tensors


def test_liger_is_bit_identical_and_its_32_warp_launches_are_named(torch, said):
    pytest.importorskip("liger_kernel")
    from triton import knobs

    launched, wide = set(), set()

    def note(metadata):
        launched.add(metadata.get()["name"])

    def note_width(*, metadata, **_):
        if metadata["num_warps"] == 32:
            wide.add(metadata["name"])

    with knobs.compilation.scope():
        knobs.compilation.listener = note_width
        plain = liger_steps(torch)
    warpfit.enable(also="mi300x")
    knobs.runtime.launch_enter_hook.add(note)
    try:
        portable = liger_steps(torch)
    finally:
        knobs.runtime.launch_enter_hook.remove(note)
    for ours, theirs in zip(portable, plain, strict=True):
        assert torch.equal(*(t.reshape(-1).view(torch.uint8) for t in (ours, theirs)))
    named = set(re.findall(r"`(\w+)`.*MI300X the plan has num_warps 32 → 16", "\n".join(said())))
    print(f"{len(plain)} tensors, {len(launched)} kernels, {len(named)} named", *said(), sep="\n")
    assert wide and named == wide < launched


def test_a_kernel_inside_torch_compile_is_repaired_and_judged(torch, said):
    matmul, fill_rows = kernels.matmul(), kernels.fill_rows()

    @torch.compile(fullgraph=True)
    def product(a, b):
        c = torch.empty_like(a)
        matmul[(8, 8)](a, b, c, 1024, TILE=128, DEPTH=64, num_warps=8, num_stages=9)
        return c

    @torch.compile(fullgraph=True, dynamic=True)
    def fill(x):
        fill_rows[(len(x),)](x, x.stride(0), num_warps=32)

    warpfit.enable(also="mi300x")
    a, b = torch.randint(-1, 2, (2, 1024, 1024), device="cuda").half()
    assert torch.equal(product(a, b), a @ b)
    fill(torch.zeros(16, 128_256, device="cuda"))
    for change in ("num_stages 9 →", "MI300X the plan has num_warps 32 → 16"):
        assert any(change in line for line in said())
    with pytest.raises(warpfit.Refused, match="index-width"):
        fill(torch.zeros(20_000, 128_256, device="cuda"))


WORKER = """
import kernels, torch
def work(rank):
    a = torch.ones(1024, 1024, device="cuda").half()
    c = torch.zeros_like(a)
    kernels.matmul()[(8, 8)](a, a, c, 1024, TILE=128, DEPTH=64, num_warps=8, num_stages=9)
    print(c[0, 0].item(), torch._C._cuda_hasPrimaryContext(0))
if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=2)
"""


def test_run_repairs_spawned_processes_and_a_dry_run_leaves_the_gpu_alone(run, tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    done = run("worker.py")
    assert done.stdout == "1024.0 True\n" * 2 and done.stderr.count("num_stages 9 →") == 2
    done = run("--dry", "mi300x", "worker.py")
    assert (done.returncode, done.stdout) == (1, "0.0 False\n" * 2)
