import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The installed library, moved afterwards so that no absolute path in it can work."""
    first = tmp_path_factory.mktemp("install") / "first"
    build = os.environ.get("STREW_BUILD_DIR", ROOT / "build" / "dev")
    install = ["cmake", "--install", build, "--component", "library", "--prefix", first]
    subprocess.run(install, check=True)
    return first.rename(first.with_name("moved"))


@pytest.fixture(scope="session")
def library(prefix):
    return next(prefix.rglob("libstrew.so"))
