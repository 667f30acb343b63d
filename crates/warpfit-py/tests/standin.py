"""A Triton driver with no GPU. Triton's JIT, compiler, autotuner and load checks are the real ones,
and a launch is noted instead of run."""

import itertools
from contextlib import ExitStack
from dataclasses import dataclass
from unittest import mock

from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime.driver import driver

from warpfit._triton.offline import without_needing_torch

# Written out, so that warpfit's catalogue is not tested against itself.
GPUS = {
    "mi300x": (GPUTarget("hip", "gfx942", 64), 65_536, 304),
    "rx7900xtx": (GPUTarget("hip", "gfx1100", 32), 65_536, 48),
    "h100": (GPUTarget("cuda", 90, 32), 232_448, 132),
    "rtx3090": (GPUTarget("cuda", 86, 32), 101_376, 82),
}

# Triton remembers a device's shared memory by its index.
_indices = itertools.count(1000)


# Newer Tritons unload a collected kernel through whichever driver is active by then.
if _unload := getattr(CompiledKernel, "__del__", None):
    CompiledKernel.__del__ = lambda self: self.module == "stand-in" or _unload(self)


@dataclass
class Launched:
    grid: tuple
    num_warps: int
    num_stages: int
    shared: int
    constants: dict


class Driver:
    def __init__(self, name):
        self.target, self.smem, self.sm_count = GPUS[name]
        self.index = next(_indices)
        self.utils = self
        self.launched = []

    def get_current_target(self):
        return self.target

    def get_current_device(self):
        return self.index

    def get_current_stream(self, device):
        return 0

    def get_device_properties(self, device):
        return {"max_shared_mem": self.smem, "multiprocessor_count": self.sm_count}

    def load_binary(self, name, binary, shared, device):
        module, function, registers, spills, max_threads = "stand-in", binary, 32, 0, 1024
        return module, function, registers, spills, max_threads

    def launcher_cls(self, source, metadata):
        constants = {source.fn.arg_names[at[0]]: value for at, value in source.constants.items()}

        def launch(x, y, z, stream, function, packed, *rest):
            assert packed[0] == metadata.num_warps, "the launcher got another kernel's metadata"
            facts = metadata.num_warps, metadata.num_stages, metadata.shared
            self.launched.append(Launched((x, y, z), *facts, constants))

        launch.scratch = 7
        return launch

    def get_benchmarker(self):
        def more_warps_and_stages_are_faster(call, quantiles):
            call()
            return [1 / (self.launched[-1].num_warps * self.launched[-1].num_stages)] * 3

        return more_warps_and_stages_are_faster


class Slot(ExitStack):
    def install(self, name):
        self.enter_context(without_needing_torch())
        return self.enter_context(mock.patch.object(driver, "_active", Driver(name)))
