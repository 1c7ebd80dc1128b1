"""The site that `make docs` built shows every public name, and stands on its own."""

import inspect
import pkgutil
import re
from collections import defaultdict
from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest

import pins
from manual.pages import ROOT

SITE = ROOT / "build" / "site"


class Html(HTMLParser):
    """A page's anchors, links and loaded files, and the text that follows each heading."""

    def __init__(self, path):
        super().__init__()
        self.anchors, self.links, self.loads = set(), [], []
        self.text, self._heading = defaultdict(str), None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.anchors.add(attrs.get("id"))
        if re.fullmatch(r"h\d", tag):
            self._heading = attrs.get("id")
        for name in attrs.keys() & {"href", "src", "srcset", "data"}:
            (self.links if tag == "a" else self.loads).append(attrs[name])

    def handle_data(self, data):
        self.text[self._heading] += data


@pytest.fixture(scope="module")
def pages():
    found = {path: Html(path) for path in SITE.rglob("*.html") if path.name != "404.html"}
    assert SITE / "index.html" in found
    return found


@pytest.fixture(scope="module")
def entries(pages):
    """The text of the reference under each dotted name."""
    return {
        name: text
        for page in pages.values()
        for name, text in page.text.items()
        if name and re.fullmatch(r"strew(\.\w+)*", name)
    }


def pinned(name):
    lines = (pins.FOLDER / name).read_text().splitlines()[1:]
    return dict(line.split(" = ", 1) for line in lines)


def members(value):
    return set(re.findall(r"\w+", value)) - {"__version__"}


def resolve(name):
    """Return the object, or the name if that would import a framework or needs an instance."""
    if name.startswith("strew.frameworks."):
        return name
    try:
        return pkgutil.resolve_name(name)
    except AttributeError:
        return name


def test_every_public_name_has_an_entry_with_its_docstring(entries):
    # A function with two names, such as `jax.segment_sum` and `jax.ops.segment_sum`, needs one.
    shown = [(resolve(name), text) for name, text in entries.items()]
    modules = {
        name: value
        for name, value in pinned("python.txt").items()
        if name in entries and inspect.ismodule(resolve(name))
    }
    names = [f"{module}.{name}" for module, value in modules.items() for name in members(value)]
    assert "strew.dialects.jax.lax.scatter_add" in names
    for name in [*names, "strew.frameworks.tensorflow.register_kernels"]:
        thing = resolve(name)
        texts = [text for other, text in shown if other is thing or other == name]
        assert texts, name
        if callable(thing):
            summary = re.findall(r"\w+", thing.__doc__.partition("\n")[0])
            assert any(set(summary) <= set(re.findall(r"\w+", text)) for text in texts), name


def test_every_public_field_and_method_is_named(entries):
    for name, value in pinned("python.txt").items():
        if value.startswith("{") and re.fullmatch(r"strew(\.testing)?\.[A-Z][\w.]*|.*\(\)", name):
            # A class that has no public name is shown on the page of what leads to it.
            wanted = {member for member in members(value) if not member.startswith("_")}
            classes = defaultdict(set)
            for entry, text in entries.items():
                for owner in (entry, entry.rpartition(".")[0]):
                    classes[owner].update(re.findall(r"\w+", text))
            assert any(wanted <= words for words in classes.values()), name


def test_every_flag_of_the_command_is_shown(pages):
    text = "".join(pages[SITE / "reference" / "command-line.html"].text.values())
    flags = set(re.findall(r"--[a-z][\w-]*", " ".join(pinned("cli.txt"))))
    assert flags
    assert flags <= set(re.findall(r"--[a-z][\w-]*", text))


def test_the_links_lead_somewhere(pages):
    for path, page in pages.items():
        for link in (urlsplit(link) for link in page.links if not link.startswith("https://")):
            target = (path.parent / link.path).resolve() if link.path else path
            assert target.exists(), (path, link)
            assert not link.fragment or link.fragment in pages[target].anchors, (path, link)


def test_nothing_is_loaded_from_another_host(pages):
    for path, page in pages.items():
        assert page.loads
        for address in page.loads:
            assert (path.parent / address).is_file(), (path, address)
    for style in SITE.rglob("*.css"):
        assert not re.search(r"@import|url\(['\"]?(https?:)?//", style.read_text()), style
