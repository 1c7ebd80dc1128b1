"""These tests need a GPU, a CUDA build, PyTorch, CuPy and JAX, and fail without them."""

import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
