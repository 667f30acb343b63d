import functools

import torch
import triton

IS_AMD = triton.runtime.driver.active.get_current_target().backend == "hip"
SM_COUNT = torch.cuda.get_device_properties(0).multi_processor_count


def is_hip():
    return torch.version.hip is not None


def on_its_device(function):
    @functools.wraps(function)
    def guarded(tensor, *args):
        assert tensor.is_cuda
        with torch.cuda.device(tensor.device.index), torch.cuda.stream(torch.cuda.current_stream()):
            return function(tensor.contiguous(), *args)

    return guarded
