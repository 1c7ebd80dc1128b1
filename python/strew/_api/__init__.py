"""The public functions, which `strew` loads on first use."""
