"""A MkDocs hook that adds the style sheet for highlighted code."""

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pygments.formatters import HtmlFormatter


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add `pygments.css`."""
    rules = HtmlFormatter().get_style_defs(".highlight")
    files.append(File.generated(config, "pygments.css", content=rules))
