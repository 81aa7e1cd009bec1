"""summary.md as GitHub's own renderer, cmark-gfm, shows it."""

import re
from xml.etree import ElementTree

import pytest
from cmarkgfm import markdown_to_html_with_extensions
from cmarkgfm.cmark import Options

from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model import blocks
from hardknock_chaos.reports.model.elsewhere import summarise_for_files
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.results import Caveat
from hardknock_chaos.results.trials import FailedCheck
from tests.reports.kinds import RUNS, WRONG
from tests.reports.samples import result

USERS_TEXTS = [
    "<b>*b*</b> _f_ ~~g~~ &lt; </details> <!-- \\",
    "a | b \\| c",
    "`c` ``` d`",
    "[d](e) ![f](g) [^1] a@example.invalid",
    "https://example.invalid/a www.example.invalid",
    "@octocat @org/team #1 org/repo#2 GH-3 :tada: $x$",
    *("- a", "1. a", "# a", "> a", "[ ] a", "---"),
]
FOUND_BY_GITHUB = re.compile(r"@\w|#\d|GH-\d|(?<!\w):\w+:")
"""What its site turns into links and emoji, in the text that the renderer gives it."""


def rendered(summary):
    """Parsing it as XML fails if a fold is left open, or closed twice."""
    extensions = ["table", "autolink", "tagfilter", "strikethrough", "tasklist"]
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    html = markdown_to_html_with_extensions(to_markdown(summary), options, extensions)
    return ElementTree.fromstring(
        f"<page>{html.replace('<br>', '<br/>').replace('<!-- -->', '<gap/>')}</page>"
    )


def text_of(element):
    return "".join(element.itertext())


def of_kind(summary, kind):
    return [block for section in summary.sections for block in section.blocks if isinstance(block, kind)]


@pytest.mark.parametrize("name", RUNS)
def test_the_answer_comes_first_and_tables_and_folds_are_intact(name):
    summary = summarise_for_files(RUNS[name]())
    page = rendered(summary)
    assert page[0].tag == "h1" and text_of(page[1 + bool(summary.status)][0]) == summary.answer.decision
    headings = [each.heading for each in summary.ranked("answer")]
    assert [text_of(each) for each in page.findall("h2")][: len(headings)] == headings
    assert all(fold[0].tag == "summary" and fold[1:] for fold in page.iter("details"))
    shapes = [[len(row) for row in table.iter("tr")] for table in page.iter("table")]
    tables = [each for each in of_kind(summary, blocks.Table) if each.rows]
    assert shapes == [[len(each.header)] * (1 + len(each.rows)) for each in tables]
    assert not re.search(r"\*\*|`|\\[^\w\s]|\| ---", text_of(page))


def test_code_to_paste_is_whole():
    code = 'text = """\n```\n</details>\n    a | b \\\n"""\n\n# @retry ````'
    change = blocks.CodeChange("Fix", "Paste this.", code, "python")
    summary = summarise(result())
    summary.sections[:] = [
        blocks.Section("next", "What next", "answer", [change]),
        blocks.Section("more", "More", "appendix", [change, blocks.Snippet("As a profile", f"{code}\n")]),
    ]
    assert [text_of(each) for each in rendered(summary).iter("pre")] == [f"{code}\n"] * 3


@pytest.mark.parametrize("text", USERS_TEXTS)
def test_users_text_stays_text(text):
    def page_with(name):
        check = FailedCheck(name=name, message=name)
        trial = WRONG.model_copy(update={"agent": name, "failed_check": check})
        caveats = [Caveat(code="note", text=name)]
        return rendered(summarise(result(name, campaign=name, caveats=caveats, trials=[trial])))

    def shape(page):
        return [each.tag for each in page.iter() if each.tag != "gap"]

    page, plain = page_with(text), page_with("Xyz")
    assert shape(page) == shape(plain)
    assert text_of(page).count(text) == text_of(plain).count("Xyz") > 8
    assert any(text in text_of(cell) for cell in page.iter("td"))
    assert not any(map(FOUND_BY_GITHUB.search, page.itertext()))
