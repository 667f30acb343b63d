"""`torch.cuda` and `torch.accelerator`, for a GPU that is not there."""

from __future__ import annotations

import os
import struct
import threading
from collections import defaultdict
from types import SimpleNamespace
from typing import Any

import torch

from .._devices import limits_of
from .._native import Device
from .marks import HOST, place_of

#: The catalogue has no sizes of memory, and tests skip their large shapes on a small one.
MEMORY = 192 * 2**30

_DO_NOTHING = (
    "_lazy_call _lazy_init _sleep empty_cache init ipc_collect manual_seed manual_seed_all "
    "reset_accumulated_memory_stats reset_max_memory_allocated reset_max_memory_cached "
    "reset_peak_memory_stats seed seed_all set_per_process_memory_fraction set_rng_state "
    "set_rng_state_all set_sync_debug_mode synchronize"
).split()
_ARE_ZERO = (
    "current_blas_handle device_memory_used get_sync_debug_mode initial_seed max_memory_allocated "
    "max_memory_reserved memory_allocated memory_reserved memory_usage power_draw temperature "
    "utilization"
).split()


_TENSOR_TYPES = [f"{own}Tensor" for own in "BFloat16 Bool Byte Double Float Half Int Long".split()]


def nothing(*args: object, **kwargs: object) -> None:
    """Takes any arguments."""


def _always(value: object) -> Any:
    return lambda *args, **kwargs: value


class Event:
    """Has always happened."""

    __init__ = record = wait = synchronize = nothing
    query = _always(True)
    #: A long time, so that a benchmark repeats little.
    elapsed_time = _always(1000.0)


class Stream:
    """Is always idle."""

    cuda_stream = stream_id = priority = 0
    wait_event = wait_stream = synchronize = __exit__ = nothing
    query = _always(True)
    is_capturing = _always(False)
    priority_range = staticmethod(_always((0, -1)))

    def __init__(self, *args: object, **kwargs: object) -> None:
        self.device = torch.device("cuda", torch.cuda.current_device())
        self.device_index = self.device.index

    def __enter__(self) -> Stream:
        return self

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class Generator(torch.Generator):
    """It draws as the CPU's does, but has a GPU's state: a seed and an offset for kernels."""

    _index = _offset = 0

    @classmethod
    def on(cls, index: int) -> Generator:
        generator = cls("cpu")
        generator._index = index
        return generator

    @property
    def device(self) -> Any:
        return torch.device("cuda", self._index)

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> Generator:
        self._offset = offset
        return self

    def manual_seed(self, seed: int) -> Generator:
        super().manual_seed(seed)
        return self.set_offset(0)

    def get_state(self) -> Any:
        state = struct.pack("QQ", self.initial_seed(), self._offset)
        return torch.tensor(list(state), dtype=torch.uint8, device="cpu")

    def set_state(self, new_state: Any) -> Generator:
        seed, offset = struct.unpack("QQ", bytes(new_state.tolist()))
        return self.manual_seed(seed).set_offset(offset)


class Graph:
    """Its launches are judged while they are captured."""

    __init__ = capture_begin = capture_end = replay = reset = nothing
    register_generator_state = enable_debug_mode = instantiate = nothing
    pool = _always((0, 0))


class Scope:
    """A `with` block that changes nothing."""

    __init__ = __enter__ = __exit__ = nothing


class _TensorType(type):
    """Such as `torch.cuda.FloatTensor`."""

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        return getattr(torch, cls.__name__)(*args).cuda(device)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, getattr(torch, cls.__name__)) and bool(value.is_cuda)


class Gpus(threading.local):
    """Which GPU a thread has chosen. A node has one for each of torchrun's processes."""

    index = 0

    def current(self) -> int:
        return self.index

    def index_of(self, device: Any) -> int:
        """It is negative for what is no GPU."""
        device = getattr(device, "idx", device)
        place = self.index if device is None else place_of(device, self.index)
        return HOST if place is None else place

    def choose(self, device: Any) -> None:
        if (place := self.index_of(device)) > HOST:
            self.index = place


def stand_ins(device: Device, gpus: Gpus) -> dict[str, Any]:
    """By their names in `torch.cuda` or `torch.accelerator`."""
    properties = _properties(device)
    count = int(os.environ.get("LOCAL_WORLD_SIZE") or 1)
    streams: dict[int, Stream] = defaultdict(Stream)
    is_amd = device.arch.startswith("gfx")

    class Chosen:
        """As PyTorch's, it can itself stand for a device."""

        def __init__(self, device: Any) -> None:
            self.idx = gpus.index_of(device)

        def __enter__(self) -> None:
            self._outer = gpus.index
            gpus.choose(self.idx)

        def __exit__(self, *raised: object) -> None:
            gpus.index = self._outer

    class ChosenByTensor(Chosen):
        def __init__(self, tensor: Any) -> None:
            super().__init__(tensor.device)

    def stream(device: object = None) -> Stream:
        return streams[gpus.index]

    return {
        **dict.fromkeys([*_DO_NOTHING, "set_stream"], nothing),
        **dict.fromkeys(_ARE_ZERO, _always(0)),
        **dict.fromkeys(
            ["is_available", "is_initialized", "can_device_access_peer"], _always(True)
        ),
        **dict.fromkeys(
            ["current_device", "current_device_idx", "current_device_index"], gpus.current
        ),
        **dict.fromkeys(["set_device", "set_device_idx", "set_device_index"], gpus.choose),
        **dict.fromkeys(["device", "device_index"], Chosen),
        **dict.fromkeys(["current_stream", "default_stream"], stream),
        **dict.fromkeys(["Stream", "ExternalStream"], Stream),
        **dict.fromkeys(["stream", "StreamContext", "graph"], Scope),
        **dict.fromkeys(["mem_get_info", "get_memory_info"], _always((MEMORY, MEMORY))),
        **{name: _TensorType(name, (), {"__module__": "torch.cuda"}) for name in _TENSOR_TYPES},
        "CUDAGraph": Graph,
        "Event": Event,
        "current_accelerator": _always(torch.device("cuda")),
        "default_generators": tuple(Generator.on(index) for index in range(count)),
        "device_count": _always(count),
        "device_of": ChosenByTensor,
        "get_arch_list": _always([device.arch]),
        "get_device_capability": _always((properties.major, properties.minor)),
        "get_device_name": _always(device.name),
        "get_device_properties": _always(properties),
        "get_per_process_memory_fraction": _always(1.0),
        "get_rng_state": lambda device=None: torch.zeros(16, dtype=torch.uint8, device="cpu"),
        "get_rng_state_all": lambda: [torch.cuda.get_rng_state()] * count,
        "graph_pool_handle": _always((0, 0)),
        "is_bf16_supported": _always(True),
        "is_current_stream_capturing": _always(False),
        "is_tf32_supported": _always(not is_amd and properties.major >= 8),
        "memory_stats": lambda device=None: defaultdict(int),
        "memory_summary": _always(""),
    }


def _properties(device: Device) -> SimpleNamespace:
    is_amd = device.arch.startswith("gfx")
    digits = device.arch.removeprefix("gfx")[:-1] if is_amd else device.arch.removeprefix("sm_")
    limits = SimpleNamespace(**limits_of(device))
    properties = SimpleNamespace(
        name=device.name,
        major=int(digits[:-1]),
        minor=int(digits[-1], 16),
        gcnArchName=device.arch if is_amd else device.name,
        multi_processor_count=limits.sm_count,
        warp_size=device.lanes,
        max_threads_per_block=limits.max_threads_per_block,
        max_threads_per_multi_processor=limits.max_threads_per_sm,
        regs_per_multiprocessor=limits.registers_per_sm,
        shared_memory_per_block=limits.default_smem_per_block,
        shared_memory_per_block_optin=device.max_smem_per_block,
        shared_memory_per_multiprocessor=limits.smem_per_sm,
        total_memory=MEMORY,
        L2_cache_size=4 * 2**20,
        is_integrated=0,
        is_multi_gpu_board=0,
        pci_bus_id=0,
        pci_device_id=0,
        pci_domain_id=0,
        uuid="00000000-0000-0000-0000-000000000000",
    )
    return properties
