"""What the wheel holds besides the Python package."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

import warpfit

EXAMPLE = Path(__file__).parents[2] / "warpfit-c/examples/plan.c"

EXTENSION = """
#include <ATen/cuda/CUDAContext.h>
#include <warpfit/launch.hpp>

__global__ void add_row(float* rows, int64_t length) {
    for (int64_t at = threadIdx.x; at < length; at += blockDim.x)
        rows[blockIdx.y * length + at] += blockIdx.y;
}
__global__ void add_row_sliced(float* rows, int64_t length, warpfit::Slice slice) {
    const int64_t row = warpfit::block_index<warpfit::Y>(slice);
    for (int64_t at = threadIdx.x; at < length; at += blockDim.x) rows[row * length + at] += row;
}

void checked(at::Tensor x) {
    warpfit::launch(add_row, {{1, x.size(0)}, 128, 0, at::cuda::getCurrentCUDAStream()},
                    x.data_ptr<float>(), x.size(1)).throw_if_failed();
}
void planned(at::Tensor x) {
    static const auto kernel =
        warpfit::declare(add_row_sliced, warpfit::Contract().items_per_block(1).offset(warpfit::Y));
    kernel.launch(warpfit::Request::for_items({1, x.size(0)}).block(128),
                  at::cuda::getCurrentCUDAStream(), x.data_ptr<float>(), x.size(1))
        .throw_if_failed();
}
"""


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_command_is_installed():
    command = Path(sysconfig.get_path("scripts"), "warpfit")
    assert output(command, "--version").split() == ["warpfit", warpfit.__version__]
    assert "--also" in output(command, "watch", "--help")


def test_a_c_program_builds_against_the_wheel_alone(tmp_path):
    flags = ["-I", warpfit.get_include(), warpfit.get_library(), "-lpthread", "-ldl", "-lm"]
    output("cc", EXAMPLE, *flags, "-o", tmp_path / "plan")
    assert output(tmp_path / "plan") == "16\n"
    for header in ["warpfit/launch.hpp", "warpfit.h", "warpfit/amd/warpfit_vendor.h"]:
        assert Path(warpfit.get_include(), header).is_file()


@pytest.mark.gpu
def test_a_pytorch_extension_builds_against_the_wheel_alone(tmp_path):
    import torch
    from torch.utils.cpp_extension import load_inline

    extension = load_inline(
        "rows",
        cpp_sources="void checked(at::Tensor); void planned(at::Tensor);",
        cuda_sources=EXTENSION,
        functions=["checked", "planned"],
        extra_include_paths=[warpfit.get_include()],
        extra_ldflags=[warpfit.get_library()],
        build_directory=str(tmp_path),
    )
    rows = torch.zeros(70_000, 8, device="cuda")
    with pytest.raises(RuntimeError, match=r"`add_row` at \S+:\d+\nerror\[grid-dim\]: grid.y"):
        extension.checked(rows)
    # No error is left over for PyTorch's next launch to find.
    expected = torch.arange(70_000, device="cuda").float()[:, None].repeat(1, 8)
    expected[:100] *= 2
    extension.planned(rows)
    extension.checked(rows[:100])
    assert torch.equal(rows, expected)
