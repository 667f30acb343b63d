import pytest
import tinyops
import torch


@pytest.mark.skipif(torch.cuda.get_device_properties(0).total_memory < 2**35, reason="too small")
@pytest.mark.parametrize("rows", [16, 20_000])
def test_squared_error(rows):
    x = torch.randn(rows, 128_256, device="cuda", requires_grad=True)
    loss = tinyops.squared_error(x, torch.zeros(rows, dtype=torch.long).cuda())
    assert torch.allclose(loss, x[:, :2048].square().sum() / rows)
    (3 * loss).backward()
    assert (x.grad - 6 * x).abs().max().item() < 1e-3


def test_squash():
    x = torch.randn(10_000, device="cuda")
    torch.testing.assert_close(tinyops.squash(x), x.sigmoid())


def test_exp2():
    assert tinyops.exp2(torch.ones(64, device="cuda")).tolist() == [2.0] * 64


def test_matmul():
    a = torch.randn(256, 256, dtype=torch.float16).to("cuda")
    assert tinyops.matmul(a, a).is_cuda
