"""The gradient of an embedding table, which is larger than the memory of all the workers.

    python examples/dask_embedding_gradient.py FOLDER

It needs strew's `dask` extra and Zarr, and writes about 1 GB under FOLDER.
"""

import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import strew

VOCABULARY, TOKENS, WIDTH = 1_000_000, 320_000, 256
# Python and its libraries can take half of that, and a worker pauses at four fifths.
WORKERS, WORKER_BYTES = 2, 450_000_000
ROWS = 8000


def gradient_of(tokens: da.Array, upstream: da.Array) -> da.Array:
    """Return the lazy sum of `upstream` for each token."""
    table = da.zeros((VOCABULARY, WIDTH), dtype=np.float32, chunks=(ROWS, WIDTH))
    return strew.scatter(table, tokens, upstream, "add")


def main(folder: Path) -> None:
    """Write the gradient, and check the commonest token's row against a serial sum."""
    rng = da.random.default_rng(0)
    # Zipf's law. The multiplier deals the common tokens out over the table's chunks.
    tokens = rng.zipf(1.05, TOKENS, chunks=ROWS) % VOCABULARY * 104_729 % VOCABULARY
    upstream = rng.random((TOKENS, WIDTH), dtype=np.float32, chunks=(ROWS, WIDTH))
    gradient_of(tokens, upstream).to_zarr(folder / "gradient.zarr", compressors=None)

    ids = tokens.compute()
    hot = np.bincount(ids).argmax()
    serial = np.zeros(WIDTH, np.float32)
    for row in upstream[tokens == hot].compute():
        serial += row
    stored = da.from_zarr(folder / "gradient.zarr")
    print(
        f"{upstream.nbytes / 1e6:.0f} MB of updates into a table of {stored.nbytes / 1e6:.0f} MB,"
    )
    print(f"on {WORKERS} workers of {WORKER_BYTES / 1e6:.0f} MB each.")
    agrees = stored[hot].compute().tobytes() == serial.tobytes()
    print(f"The row of {np.sum(ids == hot):,} updates has the bits of the serial loop: {agrees}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    # Dask's defaults suit workers with gigabytes each.
    small = {
        "array.chunk-size": "8MB",
        "distributed.p2p.comm.buffer": "8MB",
        "distributed.p2p.storage.buffer": "8MB",
        "temporary-directory": sys.argv[1],
    }
    with (
        dask.config.set(small),
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster),
    ):
        main(Path(sys.argv[1]))
