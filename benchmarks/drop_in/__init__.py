"""The `torch_scatter` of `packages/torch-scatter`, beside the original."""
