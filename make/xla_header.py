"""Unpack XLA's FFI header from the jaxlib that pyproject.toml pins, into the folder given."""

import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())
requirements = project["tool"]["scikit-build"]["build"]["requires"]
with tempfile.TemporaryDirectory() as downloads:
    options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--dest", downloads]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, *requirements], check=True)
    with zipfile.ZipFile(next(Path(downloads).glob("jaxlib-*.whl"))) as wheel:
        wheel.extract("jaxlib/include/xla/ffi/api/c_api.h", sys.argv[1])
os.utime(sys.argv[1])
