"""Derivatives and batching, written once for all frameworks over `Operation` and `Framework`."""
