"""Settings and fixtures for all Python tests and doctests."""

import gc
import os
from pathlib import Path
from typing import Any

import hypothesis
import numpy as np
import pytest

import strew

# The frameworks hold millions of objects, which the collector would walk again and again.
gc.set_threshold(100_000, 20, 100)

hypothesis.settings.register_profile(
    "strew",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("strew")


@pytest.fixture(scope="session", autouse=True)
def _doctest_names(doctest_namespace: dict[str, Any]) -> None:
    doctest_namespace.update(np=np, strew=strew)


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of test vectors and data sets, which is kept outside the repository."""
    if os.environ.get("STREW_SHARED") == "none":
        pytest.skip("STREW_SHARED=none says that this machine has no test data")
    folder = Path(os.environ.get("STREW_SHARED") or Path(__file__).parent.parent / "shared")
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"there is no test data at {folder}; set STREW_SHARED to its folder, or to none")
    return folder


@pytest.fixture
def rng() -> np.random.Generator:
    """Random numbers that are the same in every run."""
    return np.random.default_rng(0)
