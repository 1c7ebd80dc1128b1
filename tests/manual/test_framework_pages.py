"""The pages that need frameworks or Dask.

They have a process of their own, since TensorFlow cannot unregister the kernels that one registers.
"""

import pytest

from manual.pages import pages_that_need
from manual.snippets import run_page


@pytest.mark.parametrize("page", pages_that_need("frameworks"), ids=str)
def test_the_code_does_what_it_shows(page, tmp_path):
    run_page(page, tmp_path)
