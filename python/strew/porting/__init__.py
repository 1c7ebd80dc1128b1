"""Tools that tell whether two scatters agree, and check another kernel.

They are used as `strew.compare`, `strew.verify` and `strew.testing`; nothing here is public.
"""

__all__: list[str] = []
