"""What `index_status` does without a GPU. The rest is in tests/gpu."""

import numpy as np
import pytest

import strew


def test_calls_on_the_cpu_raise_as_usual():
    word = np.zeros(1, np.int32)
    with strew.index_status(word), pytest.raises(IndexError):
        strew.scatter([1, 2], [2], 5, "add")
    assert word[0] == 0


@pytest.mark.parametrize(
    ("word", "error", "message"),
    [(np.zeros(1), TypeError, "not int32"), (np.zeros(2, np.int32), ValueError, "one element")],
)
def test_the_word_is_one_int32(word, error, message):
    with pytest.raises(error, match=message), strew.index_status(word):
        pass
