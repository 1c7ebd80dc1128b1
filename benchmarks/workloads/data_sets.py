"""The real indices, which are kept outside the repository."""

import os
from pathlib import Path

import numpy as np

from benchmarks.workloads.model import Array, MissingDataError, Source


def data_set(name: str) -> dict[str, Array]:
    shared = os.environ.get("STREW_SHARED") or Path(__file__).resolve().parents[3] / "shared"
    path = Path(shared) / "data" / name
    if not path.is_file():
        raise MissingDataError(f"data/{name} is not in ../shared or STREW_SHARED")
    with np.load(path) as arrays:
        return dict(arrays)


def pubmed(source: Source) -> tuple[Array, Array, int]:
    """The sources, the targets and the number of nodes. At scale 1 the sources are sorted.

    The PubMed citation graph (Namata et al. 2012), as given by Yang et al. 2016.
    """
    data = data_set("citation_graphs.npz")
    sources, targets = map(source.real_index, data["pubmed_edge_index"])
    return sources, targets, int(data["pubmed_num_nodes"])
