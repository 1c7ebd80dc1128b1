"""Nonlinear heat conduction in JAX: assemble a residual under `jit`, and take its `jacfwd`.

    python examples/jax_finite_elements.py [beam_sphere_mesh.npz]

The mesh has no coordinates, so every cell is treated as a unit cube.
"""

import sys
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from hexahedra import load_cells

import strew

jax.config.update("jax_enable_x64", True)

MATERIALS = 16

cells = load_cells(*sys.argv[1:])
vertices = int(cells.max()) + 1

# The stiffness of a trilinear cube depends on how many coordinates two corners differ in.
corners = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
stiffness = np.array([4, 0, -1, -1])[(corners[:, None] != corners).sum(-1)] / 12

rng = np.random.default_rng(0)
material = rng.integers(0, MATERIALS, len(cells))
conductivity = rng.uniform(0.5, 2, MATERIALS)
temperature = rng.standard_normal(vertices)


def cell_residuals(conductivity: jax.Array, temperatures: jax.Array) -> jax.Array:
    """Return the heat that leaves each corner of each cell, which conducts better when hot."""
    scale = conductivity[material] * (1 + (temperatures**2).mean(1))
    return scale[:, None] * (temperatures @ stiffness)


def residual(conductivity: jax.Array, temperature: jax.Array) -> jax.Array:
    """Assemble with strew."""
    local = cell_residuals(conductivity, strew.gather(temperature, cells))
    return strew.scatter(jnp.zeros(vertices), cells, local, "add")


def stock_residual(conductivity: jax.Array, temperature: jax.Array) -> jax.Array:
    """Assemble with JAX's own indexing."""
    return jnp.zeros(vertices).at[cells].add(cell_residuals(conductivity, temperature[cells]))


def evaluate(assemble: Callable[..., jax.Array]) -> dict[str, jax.Array]:
    """Compile the assembly and two of its derivatives."""
    squares = jax.grad(lambda *state: (assemble(*state) ** 2).sum(), argnums=1)
    functions = {
        "The residual": assemble,
        "Its jacfwd in the conductivities": jax.jacfwd(assemble),
        "The grad of its square in the temperatures": squares,
    }
    return {name: jax.jit(f)(conductivity, temperature) for name, f in functions.items()}


ours, stock = evaluate(residual), evaluate(stock_residual)
print(f"{len(cells):,} cells, {vertices:,} vertices, {MATERIALS} materials.")
for name, result in ours.items():
    difference = abs(result - stock[name]).max() / abs(result).max()
    print(f"{name} {result.shape} differs from that of .at[].add by {difference:.1e}, relatively.")
