"""Tools that tell whether two scatters agree, and check another kernel.

Users reach them as `strew.compare`, `strew.verify` and `strew.testing`; nothing here is public.
Each has a package, and the modules beside those packages are shared.
"""

__all__: list[str] = []
