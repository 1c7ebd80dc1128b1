"""Puts packages/torch-scatter on the path. Elsewhere, PyTorch Geometric must not find it."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "packages" / "torch-scatter"))
