"""The pages of the manual, parsed."""

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
_HEAVY_IMPORT = re.compile(
    r"^(>>> )?(import|from) (\w+, )*(torch|jax|tensorflow|dask)\b", re.MULTILINE
)


class Block(NamedTuple):
    """A block of code, and the line of its opening fence."""

    language: str
    text: str
    line: int

    @property
    def file_name(self):
        """The file that the block is, if its first line is a comment that names one."""
        named = re.match(r"(?:#|//) (\w+\.\w+)\n", self.text)
        return named and named[1]


class Page:
    """A Markdown file."""

    def __init__(self, path):
        self.path = path

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))

    def _inline(self, kind):
        return [
            child for token in self._tokens for child in token.children or () if child.type == kind
        ]

    @property
    def blocks(self):
        """Fenced blocks, and indented ones, which have no language."""
        return [
            Block(token.info, token.content, token.map[0] + 1)
            for token in self._tokens
            if token.type in ("fence", "code_block")
        ]

    @property
    def code_spans(self):
        return [span.content for span in self._inline("code_inline")]

    @property
    def links(self):
        images = [image.attrs["src"] for image in self._inline("image")]
        return images + [link.attrs["href"] for link in self._inline("link_open")]

    @property
    def anchors(self):
        """Those that GitHub gives the headings."""
        return {
            re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-")
            for opening, title in zip(self._tokens, self._tokens[1:], strict=False)
            if opening.type == "heading_open"
        }

    @property
    def needs(self):
        """What its code takes to run, which decides the one suite that runs it."""
        if any(block.language in ("c", "cpp", "cmake") for block in self.blocks):
            return "library"
        if any(block.language == "rust" for block in self.blocks):
            return "cargo"
        if any(_HEAVY_IMPORT.search(block.text) for block in self.blocks):
            return "frameworks"
        return "numpy"


PAGES = [
    Page(path)
    for pattern in ("*.md", "docs/**/*.md", "benchmarks/*.md", "examples/*.md")
    for path in sorted(ROOT.glob(pattern))
]


def pages_that_need(what):
    pages = [page for page in PAGES if page.needs == what]
    assert pages
    return pages
