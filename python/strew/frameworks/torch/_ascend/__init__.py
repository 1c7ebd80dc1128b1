"""Scatters and gathers for tensors on an Ascend NPU, in Triton."""
