"""The pages that need only NumPy do what they show, and all that any page names exists."""

import csv
import pkgutil
import re
from statistics import geometric_mean

import pytest

import strew
from manual.pages import PAGES, ROOT, Page, pages_that_need
from manual.snippets import run_page
from manual.targets import make_targets

every_page = pytest.mark.parametrize("page", PAGES, ids=str)


@pytest.mark.parametrize("page", pages_that_need("numpy"), ids=str)
def test_the_code_does_what_it_shows(page, tmp_path):
    run_page(page, tmp_path)


@every_page
def test_the_links_lead_somewhere(page):
    for link in page.links:
        if link.startswith("https://"):
            continue
        file, _, anchor = link.partition("#")
        target = page.path.parent / file if file else page.path
        assert target.exists(), link
        assert not anchor or anchor in Page(target).anchors, link


def test_the_readme_lists_every_page():
    pages = {str(page) for page in PAGES if str(page).startswith("docs/")}
    assert pages
    assert pages <= set(Page(ROOT / "README.md").links)


def test_the_list_of_functions_is_whole():
    listed = set(Page(ROOT / "docs" / "reference.md").code_spans)
    assert set(strew.__all__) - listed == {"__version__"}


def test_the_readme_has_the_mean_and_the_worst_of_the_published_results():
    lines = (ROOT / "benchmarks" / "results" / "results.csv").read_text("utf-8").splitlines()
    ratios = [float(row["Ratio"]) for row in csv.DictReader(lines)]
    readme = (ROOT / "README.md").read_text("utf-8")
    mean = re.search(rf"all {len(ratios)} workloads\W+([\d.]+)", readme)[1]
    # Each ratio in the file was rounded, and so was their mean.
    assert float(mean) == pytest.approx(geometric_mean(ratios), abs=0.01)
    assert float(re.search(r"The worst.*\| ([\d.]+)", readme)[1]) == min(ratios)


def mentions(page, pattern):
    """Return the names on `page` that fit a pattern, which must fit something in the manual."""
    assert any(re.match(pattern, span) for other in PAGES for span in other.code_spans), pattern
    return {found[1] for span in page.code_spans if (found := re.match(pattern, span))}


@every_page
def test_the_files_that_it_names_exist(page):
    folders = "benchmarks|docs|examples|include|make|packages|python|src|tests"
    for path in mentions(page, rf"((?:{folders})/\S*)$"):
        assert any(ROOT.glob(path.replace("NAME", "*"))), path


@every_page
def test_the_make_targets_that_it_names_exist(page):
    assert mentions(page, r"make ([a-z][\w-]*)") <= set(make_targets())


@every_page
def test_the_python_names_exist(page):
    # To resolve a name under `strew.frameworks` would import the framework.
    for name in mentions(page, r"(strew(?!\.(?:h|hpp)$|\.frameworks\.)(?:\.[A-Za-z_]\w*)+)"):
        pkgutil.resolve_name(name.removesuffix(".NAME"))


@every_page
def test_the_c_names_exist(page):
    header = (ROOT / "include" / "strew" / "strew.h").read_text(encoding="utf-8")
    names = mentions(page, r"(strew_\w*[a-z]|STREW_(?:ERROR|CODE|OP|ACCUMULATOR)_\w+)\b")
    assert names <= set(re.findall(r"\w+", header))
