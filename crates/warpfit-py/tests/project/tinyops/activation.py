import torch
import triton
import triton.language as tl

from . import platform

WARPS = [4, 32]


@triton.autotune([triton.Config({}, num_warps=warps) for warps in WARPS], key=["n"])
@triton.jit
def squash_all(x, y, n, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(y + at, tl.sigmoid(tl.load(x + at, mask=at < n)), mask=at < n)


@triton.jit
def exp2_all(x, y, BLOCK: tl.constexpr, HAS_PTX: tl.constexpr):
    values = tl.load(x + tl.arange(0, BLOCK))
    if HAS_PTX:
        values = tl.inline_asm_elementwise(  # assembly
            "ex2.approx.ftz.f32 $0, $1;", "=r,r", [values], tl.float32, True, 1
        )
    else:
        values = tl.exp2(values)
    tl.store(y + tl.arange(0, BLOCK), values)


@torch.library.custom_op("tinyops::squash", mutates_args=(), device_types="cuda")
def squash(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty(x.shape, device=x.device)
    squash_all[(platform.SM_COUNT,)](x, y, x.numel(), BLOCK=2048)  # tuned
    return y


def warps_for(length):
    num_warps = 4
    if length >= 32_768:
        num_warps = 32  # long rows
    return num_warps


def exp2(x):
    y, warps = torch.empty_like(x), warps_for(len(x))
    y.is_output = True
    exp2_all[(1,)](x, y, len(x), num_warps=warps, HAS_PTX=True, maxnreg=64)  # options
    return y
