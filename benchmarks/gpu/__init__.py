"""The benchmark's rows on a GPU, against PyTorch and JAX in both their modes."""
