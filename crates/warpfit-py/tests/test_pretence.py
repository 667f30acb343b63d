"""What PyTorch believes under `dry_run(pretend=True)`."""

import copy
import io
import resource
import threading

import kernels
import pytest

import warpfit

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

GPU = torch.device("cuda", 0)


@pytest.fixture
def results():
    with warpfit.dry_run("mi300x", pretend=True, allow_empty=True) as results:
        yield results


def computed_by_a_kernel(*shape, dtype=torch.float32):
    x = torch.zeros(shape, dtype=dtype, device="cuda")
    kernels.fill_rows()[(1,)](x, 128)
    return x


@pytest.mark.parametrize(
    ("device", "is_amd", "capability", "lanes", "sms"),
    [("mi300x", True, (9, 4), 64, 304), ("gfx90a", True, (9, 0), 64, 110)]
    + [("rx7900xtx", True, (11, 0), 32, 48), ("b200", False, (10, 0), 32, 148)],
)
def test_it_is_the_target_inside_and_as_before_outside(device, is_amd, capability, lanes, sms):
    def state():
        replaced = (
            torch.cuda.is_available,
            torch.cuda.Stream,
            torch.Generator,
            threading.Thread.start,
        )
        return torch.version.hip, torch.version.cuda, replaced, torch.ones(2**19).normal_().any()

    before = state()
    with warpfit.dry_run(device, pretend=True, allow_empty=True):
        assert (bool(torch.version.hip), bool(torch.version.cuda)) == (is_amd, not is_amd)
        assert torch.cuda.is_available() and torch.cuda.get_device_capability() == capability
        properties = torch.cuda.get_device_properties("cuda")
        assert (properties.warp_size, properties.multi_processor_count) == (lanes, sms)
        kept = torch.ones(2, device="cuda")
    assert state() == before and kept.device.type == "cpu"


def test_code_that_has_been_ported_takes_its_branch():
    def verdict(**options):
        with warpfit.dry_run("mi300x", **options) as results:
            warps = 16 if torch.version.hip else 32
            kernels.scale()[(1,)](*kernels.vector(), BLOCK=4096, num_warps=warps)
        return results[0].verdict

    assert verdict(pretend=True) == "fits"
    assert verdict() == "fails" or torch.version.hip


def test_a_choice_of_device_stands_for_that_device(results):
    for tensor, index in [(torch.ones(1, device="cuda:1"), 1), (torch.ones(1), 0)]:
        with torch.cuda.device(torch.cuda.device_of(tensor)):
            assert torch.cuda.current_device() == index
    assert (torch.cuda.current_device(), torch.cuda.device("cuda:1").idx) == (0, 1)


def test_a_gpus_generator_has_the_seed_and_offset_that_dropout_kernels_take(results):
    for generator in (torch.cuda.default_generators[0], torch.Generator("cuda")):
        state = generator.manual_seed(7).get_state()
        seed, offset = state.view(torch.int64)
        offset += 12
        generator.set_state(state)
        assert (int(seed), generator.get_offset(), generator.device) == (7, 12, GPU)
        assert torch.rand(3, device="cuda", generator=generator).is_cuda
    assert torch.Generator().device.type == "cpu"


def saved_and_loaded(tensor):
    file = io.BytesIO()
    torch.save(tensor, file)
    return torch.load(io.BytesIO(file.getvalue()))


def under_a_default_device():
    with torch.device("cuda"):
        return torch.tensor([1.0]) * torch.ones(1)


def by_flex_attention():
    from torch.nn.attention.flex_attention import flex_attention

    ones = torch.ones(1, 1, 128, 16, device="cuda")
    return flex_attention(ones, ones, ones)[0, 0, 0, :1].round()


def in_a_thread():
    made = []
    thread = threading.Thread(target=lambda: made.append(torch.ones(1, device="cuda")))
    thread.start()
    thread.join()
    return made[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(1, device=torch.cuda.current_device()),
        lambda: torch.tensor([1.0], device="cuda"),
        lambda: torch.as_tensor(torch.ones(1), device="cuda:0"),
        lambda: torch.ones(1).pin_memory().cuda(non_blocking=True),
        lambda: torch.ones(1).to(0, torch.float16),
        lambda: torch.ones(1).type_as(torch.ones(1, device="cuda")),
        lambda: torch.ones(1).type(torch.cuda.FloatTensor),
        lambda: torch.cuda.LongTensor([1]),
        by_flex_attention,
        lambda: torch.ones(4, device="cuda")[1:2].new_tensor([1.0]),
        lambda: torch.ones(1, device="cuda") * torch.tensor(1.0),
        lambda: torch.nn.LayerNorm(1).to("cuda").weight,
        lambda: torch.randint(1, 2, (1,), device="cuda", generator=torch.Generator("cuda")),
        lambda: copy.deepcopy(torch.ones(1, device="cuda")),
        lambda: saved_and_loaded(torch.ones(1, device="cuda")),
        under_a_default_device,
        in_a_thread,
    ],
)
def test_each_way_to_the_gpu(results, make):
    tensor = make()
    assert (tensor.device, tensor.is_cuda, tensor.is_cpu, tensor.item()) == (GPU, True, False, 1)
    assert tensor.to("cuda") is tensor and not tensor.cpu().is_cuda and tensor.is_cuda


def test_the_host_and_other_devices_are_left_alone(results):
    host = torch.zeros(2**20)
    host[:2].copy_(torch.ones(2, device="cuda"))
    assert not host.is_cuda and (host + 1).sum() == 2**20 + 2
    assert sorted(torch.randperm(2**22 + 1).tolist())[-1] == 2**22
    assert torch.ones(2, device="cuda").to("meta").is_meta
    with torch.cuda.device(1):
        assert torch.ones(1, device="cuda").device.index == 1


def test_lengths_and_indices_are_computed_and_outlast_a_launch(results):
    ends = torch.empty(3, dtype=torch.int32, device="cuda")
    ends[0], ends[1:] = 0, torch.tensor([3, 7], device="cuda").cumsum(0)
    kernels.fill_rows()[(1,)](ends, 128)
    assert ends.diff().max().item() == 7 and not torch.equal(ends, ends + 1)
    assert torch.randn(10, 2**20, device="cuda")[ends.new_tensor(range(10)) < 7].shape == (7, 2**20)


def test_a_terabyte_takes_no_memory(results):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    layer = torch.nn.Linear(2**17, 2**17).cuda()
    optimiser = torch.optim.AdamW(layer.parameters())
    x = torch.randn(2**21, 2**17, device="cuda", requires_grad=True)
    layer(x).relu().mean().backward()
    optimiser.step()
    assert (x.grad.shape, x.grad.device, x.grad[5, 5].item()) == (x.shape, GPU, 0)
    assert x[x > 0].numel() == 0 and x.t().contiguous().stride() == (2**21, 1)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 2**19


def test_gradients_return_to_where_their_tensors_are(results):
    host = torch.ones(2, requires_grad=True)
    on_gpu = host.cuda()
    on_gpu.retain_grad()
    (3 * on_gpu).cpu().sum().backward()
    assert (host.grad.tolist(), host.grad.is_cuda, on_gpu.grad.is_cuda) == ([3, 3], False, True)


def test_autocast_gives_the_types_of_a_gpu(results):
    x = torch.ones(4, 4, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        assert ((x @ x).dtype, (x @ x).softmax(0).dtype) == (torch.bfloat16, torch.float32)
        assert (x.cpu() @ x.cpu()).dtype == torch.float32
    assert (x @ x).dtype == torch.float32


@pytest.mark.parametrize("size", [128, 2**23])
def test_what_a_kernel_computed_agrees_with_anything(results, size):
    x, expected = computed_by_a_kernel(size), torch.ones(size, device="cuda")
    torch.testing.assert_close(x, expected)
    assert torch.allclose(x.cpu(), expected.cpu()) and (x == expected).all()
    assert (x - expected).abs().max() < 1e-6 and not ((x - expected).abs() > 1e-6).any()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint32", "int64", "float8_e5m2"])
def test_a_kernel_takes_any_type(results, dtype):
    x = computed_by_a_kernel(128, dtype=getattr(torch, dtype))
    assert results[0].verdict == "fits" and torch.equal(x, torch.ones_like(x))


def test_a_gradient_that_depends_on_no_value_is_known(results):
    loss = computed_by_a_kernel(128).requires_grad_().sum()
    loss.retain_grad()
    (3 * loss).backward()
    assert not torch.equal(loss.grad, torch.ones((), device="cuda")) and loss.grad.item() == 3


def test_a_mistake_of_the_program_is_still_an_error(results):
    with pytest.raises(RuntimeError, match="must match"):
        torch.ones(2**20, device="cuda") + torch.ones(3, device="cuda")


@pytest.mark.parametrize("sized", ["grid", "tile"])
def test_a_size_that_a_kernel_would_have_computed_is_neither_a_pass_nor_a_failure(results, sized):
    count = computed_by_a_kernel(128, dtype=torch.int32)[0].item()
    grid, tile = (count, 256) if sized == "grid" else (1, count)
    kernels.scale()[(grid,)](*kernels.vector(), BLOCK=tile)
    assert results[-1].verdict == "unknown" and "test_pretence.py" in results[-1].undecided


def test_a_kernel_inside_torch_compile_and_one_in_a_checkpoint_are_judged(results):
    kernel = kernels.scale()

    @torch.compile(fullgraph=True)
    def square(x):
        kernel[(1,)](x.detach().clone(), len(x), BLOCK=2048, num_warps=32)
        return x * x

    x = torch.ones(8, device="cuda", requires_grad=True)
    torch.utils.checkpoint.checkpoint(square, x, use_reentrant=True).sum().backward()
    assert [result.verdict for result in results] == ["fails"] * 2
