"""strew's calls on Dask arrays. Passing such an array loads this; there is nothing to call here."""

__all__: list[str] = []
