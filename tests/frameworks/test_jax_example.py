"""The finite-element example, on the shared mesh and on its own."""

import runpy
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "examples" / "jax_finite_elements.py"


@pytest.mark.parametrize(("mesh", "vertices"), [(None, 1331), ("beam_sphere_mesh.npz", 2634)])
def test_the_assembly_and_its_derivatives_match_those_of_jax(mesh, vertices, request, monkeypatch):
    files = [str(request.getfixturevalue("shared") / "data" / mesh)] if mesh else []
    monkeypatch.syspath_prepend(SCRIPT.parent)
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), *files])
    was_on = jax.config.jax_enable_x64
    try:
        ran = runpy.run_path(str(SCRIPT), run_name="__main__")
    finally:
        jax.config.update("jax_enable_x64", was_on)

    ours, stock = ([np.asarray(a) for a in ran[name].values()] for name in ("ours", "stock"))
    assert [array.shape for array in ours] == [(vertices,), (vertices, 16), (vertices,)]
    for actual, expected in zip(ours, stock, strict=True):
        # XLA may round the cells' own arithmetic differently in the two programs.
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-14 * abs(expected).max())
    # The residual is linear in the conductivities.
    np.testing.assert_allclose(ours[1] @ ran["conductivity"], ours[0], atol=1e-12)
