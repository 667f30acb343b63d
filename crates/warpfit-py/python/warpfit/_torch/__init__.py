"""Makes PyTorch believe in a GPU.

Its tensors are plain CPU tensors whose storage is marked, so no build of PyTorch calls a driver.
"""
