"""Calls that a framework must see, because it differentiates, batches or compiles them.

Such a call becomes one `Operation` of a `Framework`, or a few with elementwise steps between.
"""
