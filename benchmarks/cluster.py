"""A Dask cluster on this machine, for the benchmarks and the tests."""

from collections.abc import Iterator
from contextlib import contextmanager

import dask
from distributed import Client, LocalCluster


@contextmanager
def local_cluster(workers: int, worker_bytes: int | None = None) -> Iterator[Client]:
    """Run worker processes of one thread each."""
    # Dask imports numbagg if it is installed. That leaves a small worker so little memory that it
    # may pause for good.
    preload = [] if worker_bytes is None else ["import sys\nsys.modules['numbagg'] = None"]
    with (
        dask.config.set({"distributed.worker.preload": preload}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=worker_bytes or "auto",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
