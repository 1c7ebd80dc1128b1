"""A page fails if it shows something wrong, or holds code that nothing runs."""

import pytest

from manual.pages import Page
from manual.snippets import SnippetError, run_page

RUN = "$ strew run --x 1,2 --indices 0 --updates 5 --op add"
PROGRAM = "```c\n// a.c\n#include <assert.h>\nint main(void) {\nint n = 1;\n}\n```\n"
BUILD = "```console\n$ cc a.c && ./a.out\n```\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```pycon\n>>> n = 1\n```\n```pycon\n>>> n + 1\n3\n```", r"md:4: (?s:.*)Got:\s+2"),
        ("```pycon\n>>> import strew\n>>> strew.scater\n```", "AttributeError"),
        ("```pycon\n1 / 0\n```", "begins with >>>"),
        (f"```console\n{RUN}\n[5., 2.]\n```", r"printed\n\[6., 2.\]"),
        (f"```console\n{RUN} --bonds drop\n[6., 2.]\n```", "--bonds"),
        ("```console\nstrew info\n```", r"begins with \$"),
        ("```python\n# a.py\nprint(1)\n```\n```console\n$ python a.py\n2\n```", "printed\n1"),
        (f"{PROGRAM}{BUILD}```c\nassert(n == 2);\n```", "n == 2"),
        (PROGRAM, "no command uses a.c"),
        ("```c\nint n;\n```", "nothing runs this c block"),
        ("```python\nn = 1\n```", "nothing runs this python block"),
        ("```text\nn = 1\n```", "nothing runs this text block"),
        ("- a list\n\n  ```\n  n = 1\n  ```", "nothing runs this unnamed block"),
        ("    n = 1", "nothing runs this unnamed block"),
        ("```sh\nmake test\nmake clean\n```", "CI does not run `make clean`"),
        ("```sh\nmake bench-nothing\n```", "no target bench-nothing"),
        ("```sh\nstrew demo\n```", "CI does not run `strew demo`"),
    ],
)
def test_a_faulty_page_fails(text, complaint, tmp_path):
    (tmp_path / "page.md").write_text(f"{text}\n")
    with pytest.raises(SnippetError, match=complaint):
        run_page(Page(tmp_path / "page.md"), tmp_path)
