"""The variables of Keras on its other back ends. A process can have only one."""

import json

from support.programs import run_program

PRELUDE = """
import json, os, sys
os.environ["KERAS_BACKEND"] = sys.argv[1]
import keras, numpy as np, strew
v = keras.Variable(np.float32([1, 2]))
zeros, ids = keras.ops.zeros(3), keras.ops.convert_to_tensor([0, 1], "int32")
calls = [
    lambda: strew.scatter(zeros, [0, 2], v, "add"),
    lambda: strew.at(zeros)[ids].add(v),
    lambda: strew.at(v)[ids].get(),
    lambda: strew.gather(v, [0, 1]),
    lambda: strew.segment_reduce(v, [0, 0], "add", num_segments=1),
    lambda: strew.gather_scatter(zeros + 1, [0, 1], [2, 2], "add", weights=v),
    lambda: strew.dialects.torch.index_add(zeros, 0, ids, v),
]
def loss(call):
    return keras.ops.sum(v) + 10 * call().sum()
"""

ON_TORCH = """
import torch
found = [torch.autograd.grad(loss(call), v.value)[0].tolist() for call in calls]
try:
    strew.scatter(torch.zeros(3, 2), [0], [v], "add")
except TypeError as error:
    found.append(str(error))
print(json.dumps(found))
"""

ON_JAX = """
import jax
def stateless(value, call):
    with keras.StatelessScope([(v, value)]):
        return loss(call)
print(json.dumps([jax.grad(stateless)(v.value, call).tolist() for call in calls]))
"""


def test_gradients_reach_a_variable_on_torch():
    *gradients, refusal = json.loads(run_program(PRELUDE + ON_TORCH, "torch"))
    assert gradients == [[11, 11]] * 7
    assert "updates is a list of variables" in refusal


def test_gradients_reach_a_variable_on_jax():
    assert json.loads(run_program(PRELUDE + ON_JAX, "jax")) == [[11, 11]] * 7
