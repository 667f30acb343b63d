"""A library with the habits of real ones, tuned on NVIDIA. `test_project.py` ports it."""

import torch

if not torch.cuda.is_available():
    raise ImportError("tinyops needs a GPU")

from .activation import exp2, squash
from .loss import squared_error
from .product import matmul

__all__ = ["exp2", "matmul", "squared_error", "squash"]
