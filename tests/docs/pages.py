"""The manual's pages, parsed as Markdown."""

from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [ROOT / "docs/tutorial.md", *sorted((ROOT / "docs/guides").glob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def code_blocks(page):
    """The language and the text of each fenced block."""
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]


def command_lines(block):
    """The lines of a shell block, with continued ones joined."""
    return block.replace("\\\n", "").splitlines()
