"""Reading patches that git wrote."""

import subprocess

import pytest

from hardknock_chaos.dojo.worktrees.patch_text import abridged, applied, name_in, sections_of

LONG = b"".join(b"%d\n" % number for number in range(40))


@pytest.mark.parametrize("name", ["a", "with space", "café"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"new\n"),
        (b"a", b"a\nb"),
        (b"a\r\n\nb\n", b"\nb"),
        (LONG, LONG.replace(b"\n3\n", b"\n").replace(b"30", b"x\ny")),
        (b"", b"\0binary"),
    ],
)
def test_a_section_gives_the_file_back(tmp_path, name, before, after):
    for side, content in (("a", before), ("b", after)):
        (tmp_path / side).mkdir()
        (tmp_path / side / name).write_bytes(content)
    argv = ["git", "diff", "--no-index", "--binary", "--no-prefix", "a", "b"]
    (section,) = sections_of(subprocess.run(argv, cwd=tmp_path, capture_output=True).stdout)
    assert (name_in(section), applied(section, before)) == (name, after)


def test_a_file_that_is_too_large_to_keep_is_unknown():
    (section,) = sections_of(abridged(b"diff --git a/a b/a\n@@ -0,0 +1 @@\n+" + b"x" * 2**20 + b"\n"))
    assert (name_in(section), applied(section, b"")) == ("a", None)
