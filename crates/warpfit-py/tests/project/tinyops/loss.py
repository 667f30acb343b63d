import torch
import triton
import triton.language as tl

from . import platform


@triton.jit
def row_start(stride):
    return tl.program_id(0) * stride


@triton.jit
def row_errors(x, errors, stride, kept, BLOCK: tl.constexpr):
    values = tl.load(x + row_start(stride) + tl.arange(0, BLOCK))
    tl.store(errors + tl.program_id(0), tl.sum(values * values) / kept)


@triton.jit
def scale_rows(x, factor, stride, BLOCK: tl.constexpr):
    at = x + row_start(stride) + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) * tl.load(factor))


class SquaredError(torch.autograd.Function):
    @staticmethod
    def forward(context, x, labels, bias):
        rows, stride = len(x), x.stride(0)
        kept = (labels >= 0).sum().item()
        errors = torch.empty(rows, device=x.device)
        row_errors[(kept,)](x, errors, stride, kept, BLOCK=2048, num_warps=32)  # forward
        context.saved = 2 * x.detach(), bias
        return errors.sum()

    @staticmethod
    def backward(context, gradient):
        x, bias = context.saved
        if not torch.equal(gradient, torch.tensor(1.0, device=gradient.device)):
            scale_rows[(len(x),)](x, gradient, x.stride(0), BLOCK=2048, num_warps=32)  # backward
            if bias is not None:
                scale_rows[(1,)](bias, gradient, 0, BLOCK=2048, num_warps=32)  # bias
        return x, None, None


@platform.on_its_device
def squared_error(x, labels, bias=None):
    return SquaredError.apply(x, labels, bias)
