"""The tutorial and each guide, followed to the letter: files are saved, commands run and output compared."""

from contextlib import closing

import pytest

from tests.docs.following import Reader, edited, find_quote
from tests.docs.pages import GUIDES
from tests.support import offline


@pytest.fixture
def reader(lab):
    if obstacle := offline.obstacle():
        pytest.skip(f"needs a network namespace: {obstacle}")
    with closing(Reader(lab.folder)) as reader:
        yield reader


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_works_as_written(page, reader):
    reader.follow(page)


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        ("```sh\nfalse\n```", "exited 1"),
        ("```sh\ntrue   # exits 1\n```", "exited 0"),
        ("```sh\necho old\n```\n```sh\necho new\n```\n```text\nold\n```", "is not in"),
        ("```yaml\nclock: skip\n```", "names no file"),
        ("```sh\nhardknock-chaos runs   # not tested: needs a reason\n```", "ran no command"),
    ],
)
def test_a_page_that_is_wrong_fails(blocks, complaint, reader, lab):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(lab.write("page.md", blocks))


def test_only_ids_durations_and_line_breaks_may_differ_from_a_quote():
    printed = "breaks at 3, after 1m2.5s\n    -> replay t-0123456789ab\n"
    assert find_quote("at 3, after 40ms -> replay t-aaaaaaaa", printed) == {"t-aaaaaaaa": "t-0123456789ab"}
    assert find_quote("breaks ... replay", printed) == {}
    assert find_quote("breaks at 2", printed) is None
    assert find_quote("breaks at 3", "breaks at 30") is None


def test_a_diff_must_fit_its_file():
    assert edited("a\nb\nc\n", " a\n-b\n+d\n") == "a\nd\nc\n"
    with pytest.raises(AssertionError):
        edited("a\nc\n", " a\n-b\n+d\n")
