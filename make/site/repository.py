"""A MkDocs hook that makes the links of the repository work on the site.

The pages link to files by their paths in the repository. A link to the source of a public name
becomes one to the reference. Any other file outside docs/ that is linked to joins the site.
"""

import csv
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from reference import name_in

ROOT = Path(__file__).resolve().parents[2]
_LINK = re.compile(r"\[(?P<text>[^\]]*)\]\((?P<path>[\w./-]+)(?P<anchor>#[\w-]+)?\)")


def _uri(source: Path) -> str:
    if source == ROOT / "README.md":
        return "index.md"
    if source.is_relative_to(ROOT / "docs"):
        return source.relative_to(ROOT / "docs").as_posix()
    suffix = "" if source.suffix in (".md", ".svg") else ".md"
    return f"repository/{source.relative_to(ROOT).as_posix()}{suffix}"


def _listing(source: Path) -> str:
    """Return a page that shows a folder, a table or a file of code."""
    title = f"# {source.relative_to(ROOT).as_posix()}\n\n"
    if source.is_dir():
        return title + "".join(f"- `{each.name}`\n" for each in sorted(source.iterdir()))
    text = source.read_text(encoding="utf-8")
    if source.suffix != ".csv":
        return f"{title}````{source.suffix[1:]}\n{text}````\n"
    header, *rows = csv.reader(text.splitlines())
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    return title + table


def _relink(source: Path, linked: list[Path]) -> str:
    """Return a Markdown file with the site's links, and add their targets to `linked`."""

    def replace(link: re.Match[str]) -> str:
        target = (source.parent / link["path"]).resolve()
        if not target.exists():
            return link[0]  # MkDocs reports it, unless it is code.
        if name := name_in(target, link["text"]):
            return f"[{link['text']}][{name}]"
        linked.append(target)
        path = Path(os.path.relpath(_uri(target), Path(_uri(source)).parent)).as_posix()
        return f"[{link['text']}]({path}{link['anchor'] or ''})"

    return _LINK.sub(replace, source.read_text(encoding="utf-8"))


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Rewrite the pages, and add all that can be reached from them."""
    pending, done = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], set()
    while pending:
        source = pending.pop()
        if source in done:
            continue
        done.add(source)
        if source.suffix == ".md":
            content = _relink(source, pending)
        else:
            content = source.read_bytes() if source.suffix == ".svg" else _listing(source)
        if original := files.get_file_from_path(_uri(source)):
            files.remove(original)
        files.append(File.generated(config, _uri(source), content=content))
