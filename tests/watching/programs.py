"""The programs that check.py watches: `python programs.py NAME [ARGUMENT]...`."""

import hashlib
import json
import os
import statistics
import sys
import time


def flash():
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    q = torch.zeros(70_000, 1, 16, 64, device="cuda", dtype=torch.half)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        torch.nn.functional.scaled_dot_product_attention(q, q, q)  # flash_fwd: grid-dim


def warps():
    import torch
    from kernels import double

    def twice(x):
        out = torch.empty_like(x)
        double[(x.numel() // 4096,)](x, out, 4096, num_warps=32)
        return out + 1

    print(torch.compile(twice)(torch.ones(1 << 20, device="cuda")).sum().item())


def overflow():
    import torch
    from kernels import mark_rows

    # The index wraps to below the pointer, where this tensor still is.
    out = torch.zeros(5 << 30, device="cuda", dtype=torch.int8)[5 << 29 :]
    mark_rows[(1000,)](out, 65_537, 128)
    mark_rows[(32_770,)](out, 65_537, 128)  # mark_rows: index-width
    torch.cuda.synchronize()


def jax():
    import jax

    x = jax.numpy.ones((512, 512))
    print(jax.jit(lambda x: jax.nn.softmax(x @ x).sum())(x))


def cupy():
    import cupy

    x = cupy.arange(1000.0)
    print((x * x).sum())
    kernel = cupy.RawKernel('extern "C" __global__ void idle() {}', "idle")
    try:
        kernel((1, 70_000), (32,), ())  # idle: grid-dim
    except cupy.cuda.driver.CUDADriverError as error:
        print(error)


def rank():
    import torch

    print(torch.ones(8, device="cuda").sum().item())


def training_step(mode):
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    model = torch.nn.Sequential(
        torch.nn.Embedding(8192, 512),
        torch.nn.TransformerEncoder(layer, 4),
        torch.nn.Linear(512, 8192),
    ).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters())
    sequences = torch.randint(8192, (256, 256)).cuda()
    forward = torch.compile(model, dynamic=False) if mode == "compiled" else model

    def step(batch=16):
        tokens = sequences[:batch]
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            forward(tokens).flatten(0, 1), tokens.flatten()
        ).backward()
        optimizer.step()

    return torch, model, step


def train(mode):
    """Prints a digest of the weights, and the kernels that the profiler saw in all."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        _, model, step = training_step(mode)
        for _ in range(5):
            step()
        torch.cuda.synchronize()
    profile.export_chrome_trace(trace := f"trace-{os.getpid()}.json")
    with open(trace) as file:
        kernels = sum(event.get("cat") == "kernel" for event in json.load(file)["traceEvents"])
    weights = (own.detach().cpu().view(torch.int16).numpy().tobytes() for own in model.parameters())
    print(hashlib.sha256(b"".join(weights)).hexdigest(), kernels)


def time_steps(mode):
    """For each batch size in the input, prints the median milliseconds of five steps."""
    torch, _, step = training_step(mode)

    def timed(batch):
        start = time.perf_counter()
        step(batch)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    for line in sys.stdin:
        print(statistics.median(timed(int(line)) for _ in range(5)) * 1e3, flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
