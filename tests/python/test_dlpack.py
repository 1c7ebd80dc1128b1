"""Arrays that strew knows only through DLPack."""

import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import strew
from strew._arrays import as_numpy


class Producer:
    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


class StandardArray(Producer):
    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=lambda other: StandardArray(np.from_dlpack(other)))


class OldCapsuleProducer(Producer):
    def __dlpack__(self, **options):
        return self.values.__dlpack__()


needs_dlpack_1 = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy exports DLPack 1.0 from 2.1 on"
)


@pytest.mark.parametrize("kind", [OldProducer, OldCapsuleProducer])
def test_a_producer_that_may_be_read_only_is_an_input_but_no_output(kind):
    x = kind(np.zeros((1, 2)))
    assert strew.scatter(x, kind(np.int8([0])), kind(np.ones(2)), "add").tolist() == [[1, 1]]
    for write in (
        lambda: strew.scatter(x, [0], 2, "add", out=x),
        lambda: strew.gather(np.ones((1, 2)), [0], out=x),
        lambda: strew.segment_softmax(np.ones((1, 2)), [0], out=x),
        lambda: strew.update_cache((x,), 0, ([[1]],), axis=1),
        lambda: strew.dialects.numpy.put(x, [0], 1),
    ):
        with pytest.raises(ValueError, match="cannot say whether it is read-only"):
            write()
    assert not x.values.any()


@needs_dlpack_1
@pytest.mark.parametrize("kind", [Producer, OldProducer])
def test_a_producer_is_written_where_it_lies(kind):
    memory = np.arange(6.0)
    x = Producer(memory[::-2])
    assert strew.scatter(x, kind(np.int8([0, 0])), kind(np.float32([10, 20])), "add", out=x) is x
    assert memory.tolist() == [0, 1, 2, 3, 4, 35]


def test_the_result_is_of_the_kind_of_x_if_that_has_a_namespace():
    values, mask = np.int16([1, 2, 3]), Producer(np.array([True, False, True]))
    result = strew.at(StandardArray(values))[mask].get()
    assert isinstance(result, StandardArray)
    assert result.values.tolist() == [1, 3]
    assert strew.gather(Producer(values), [2]).tolist() == [3]


@needs_dlpack_1
def test_a_read_only_producer_is_an_input_but_no_output():
    x = Producer(np.frombuffer(bytes(16)))
    assert strew.scatter(x, [1], 2, "add").tolist() == [0, 2]
    with pytest.raises(ValueError, match="read-only"):
        strew.scatter(x, [1], 2, "add", out=x)


def test_a_view_keeps_its_producer_alive_and_then_lets_go():
    memory = np.arange(3.0)
    alive = weakref.ref(memory)
    view = as_numpy(Producer(memory))
    del memory
    assert alive() is not None
    del view
    assert alive() is None
