"""Views of a storage that has been freed or shrunk, as sharded training leaves them."""

import pytest
import torch

import strew
import strew.frameworks.torch
from strew._operation import Operation
from strew.dialects import torch as dialect
from support.every_call import CALLS, WRITTEN

REFUSAL = "past the end of its storage, which has been freed or shrunk"


class Subclass(torch.Tensor):
    """The bindings leave subclasses to DLPack."""


def in_a_larger_storage(tensor):
    memory = torch.zeros(1000 + tensor.numel(), dtype=tensor.dtype)
    return memory[1000:].view(tensor.shape).copy_(tensor)


def free(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


def shrink(tensor):
    tensor.untyped_storage().resize_(tensor.untyped_storage().nbytes() - 1)
    return tensor


def with_gradient(name, tensor):
    return tensor.detach().requires_grad_(tensor.is_floating_point() and name not in WRITTEN)


ROUTES = {
    "direct": lambda name, tensor: tensor,
    "dlpack": lambda name, tensor: tensor.as_subclass(Subclass),
    "autograd": with_gradient,
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("damage", [shrink, free])
def test_every_argument_of_every_call_is_checked(damage, route):
    for call in CALLS:
        for damaged in call.arguments():
            tensors = {
                name: ROUTES[route](name, in_a_larger_storage(torch.from_numpy(array)))
                for name, array in call.arguments().items()
            }
            damage(tensors[damaged])
            try:
                call.function(**tensors)
            except ValueError as error:
                message = str(error)
            else:
                message = "accepted"
            assert REFUSAL in message, (call.name, damaged)


def scatter_arguments(place):
    """Return x, an index and updates, with the one at `place` freed."""
    tensors = [*map(in_a_larger_storage, (torch.ones(3), torch.tensor([2, 0]), torch.ones(2)))]
    free(tensors[place])
    return tensors


@pytest.mark.parametrize("place", range(3))
def test_the_operators_check(place):
    x, index, updates = scatter_arguments(place)
    text = Operation("scatter", "add").text()
    with pytest.raises(ValueError, match=REFUSAL):
        torch.ops.strew.apply(text, x, [index], [updates])
    with pytest.raises(ValueError, match=REFUSAL):
        torch.ops.strew.update(text, [x], [index], [updates])


@pytest.mark.parametrize("place", range(3))
def test_the_patch_does_not_hand_it_to_pytorch(place):
    x, index, updates = scatter_arguments(place)
    calls = [
        lambda: x.index_add(0, index, updates),
        lambda: x.scatter_(0, index, updates),
        lambda: x.index_put_((index,), updates, accumulate=True),
        lambda: x.put_(index, updates),
    ]
    with strew.patch("torch"):
        for call in calls:
            with pytest.raises(ValueError, match=REFUSAL):
                call()


def test_a_transform_does_not_hide_it():
    rows = free(in_a_larger_storage(torch.ones(2, 3)))
    with pytest.raises(ValueError, match=REFUSAL):
        torch.vmap(lambda row: dialect.index_add(torch.ones(3), 0, [0, 1, 1], row, alpha=2))(rows)


def test_the_backward_pass_checks_what_was_saved():
    updates = in_a_larger_storage(torch.ones(2)).requires_grad_()
    result = strew.scatter(torch.ones(3), [0, 0], updates, "mul")
    free(updates)
    with pytest.raises(ValueError, match=REFUSAL):
        result.sum().backward()


def test_a_lazy_view_is_checked_before_it_is_resolved():
    with pytest.raises(ValueError, match=REFUSAL):
        strew.gather(free(in_a_larger_storage(torch.tensor([1j])).conj()), [0])


def test_a_view_that_the_storage_still_holds_is_taken():
    memory = torch.arange(6.0)
    kept, repeated, empty = memory[:4:3], memory[3].expand(100), memory[6:]
    memory.untyped_storage().resize_(16)
    assert strew.gather(kept, [1]).tolist() == strew.gather(repeated, [99]).tolist() == [3]
    assert strew.gather(empty, []).tolist() == []
