"""Redacting the secrets in a patch in such a way that the rest still applies."""

import re
from collections.abc import Iterator
from itertools import groupby

from hardknock_chaos.dojo.worktrees.patch_text import BINARY, HUNK, binary_contents, files_in, name_in
from hardknock_chaos.redaction import detection
from hardknock_chaos.redaction.redactor import REDACTED, Redactor

_OF_SETTINGS = re.compile(
    r"\.(ya?ml|ini|cfg|conf|cnf|toml|properties)$|(^|[/.])env(\.\w+)*$"
    r"|(^|/)(\.(envrc|npmrc|pypirc|git-credentials)|credentials|secrets?)$"
)
_OF_CREDENTIALS = re.compile(
    r"(\.env(\.(?!example|sample|template|test)\w+)*|(^|/)\.(envrc|npmrc|pypirc|git-credentials)"
    r"|(^|/)(credentials|secrets?)(\.(json|ya?ml|toml|ini))?)$"
)
_HEADING_WIDTH = 80
_NOTE = "The stored patch "


def without_secrets(diff: bytes, redactor: Redactor, author: str = "the agent") -> tuple[bytes, list[str]]:
    """The redacted patch, and a note on each way in which it now differs from its author's work.

    The notes also head the patch, where `git apply` passes over them. `redactor` learns what is found."""
    sections = files_in(diff)
    have_some = [_notice(section, redactor) for section in sections]
    kept: list[bytes] = []
    notes: list[str] = []
    for section, has_some in zip(sections, have_some, strict=True):
        head, marker, hunks = section.partition(BINARY)
        name = name_in(section).encode(errors="backslashreplace").decode().replace("\n", " ")
        if marker and redactor and any(map(redactor.finds_part_in, binary_contents(hunks))):
            notes.append(f"{_NOTE}lacks {name}: it is binary and holds a secret.")
            continue
        cleaned, signs = (
            _cleaned(head, redactor, searches=has_some) if has_some or redactor else (head, set())
        )
        if signs & {b" ", b"-"}:
            notes.append(f"{_NOTE}will not apply to {name}: it quotes a secret that the workspace holds.")
        if b"+" in signs:
            notes.append(f"{_NOTE}has {REDACTED} where {author} wrote a secret in {name}.")
        kept.append(cleaned + marker + hunks)
    notes = [redactor.text(each) for each in notes]
    return "".join(f"# {each}\n" for each in notes).encode() + b"".join(kept), notes


def notes_on(patch: bytes) -> list[str]:
    """How a stored patch differs from the agent's work."""
    heading = patch.partition(b"diff --git ")[0].decode(errors="replace")
    return re.findall(rf"(?m)^# ({_NOTE}.*)", heading)


def _notice(section: bytes, redactor: Redactor) -> bool:
    """Has the redactor learn the secrets that a file's section names, and returns whether there are any."""
    name = name_in(section)
    contents = re.sub(rb"(?m)^(@@ .*? @@)?.", b"", section.partition(BINARY)[0])
    found = redactor.notice(contents)
    if _OF_SETTINGS.search(name):
        found += detection.in_settings(contents.decode(errors="surrogateescape"))
    if name.endswith(".pgpass"):
        redactor.add(re.findall(r"(?m)^(?:[^:\n]*:){4}(.+)", contents.decode(errors="surrogateescape")))
    redactor.add_found((each.value for each in found), quoted=not _OF_CREDENTIALS.search(name))
    return bool(found)


def _cleaned(section: bytes, redactor: Redactor, *, searches: bool) -> tuple[bytes, set[bytes]]:
    """A file's section with no secret, and the signs of the lines in which one was replaced.

    Unless it `searches`, only known secrets are hidden."""
    is_settings = searches and _OF_SETTINGS.search(name_in(section))

    def clean(line: bytes) -> bytes:
        if line.startswith(b"@@ "):  # git quotes an earlier line there, and cuts a long one
            numbers, mark, rest = line[3:].partition(b" @@")
            heading = clean(b" " + rest)[1:]
            return (
                b"@@ "
                + numbers
                + mark
                + (redactor.cut_short(heading) if len(line) >= _HEADING_WIDTH else heading)
            )
        text = line[1:]
        for found in (
            detection.in_settings(spelt := text.decode(errors="surrogateescape")) if is_settings else ()
        ):
            text = f"{spelt[: found.start]}{REDACTED}{spelt[found.end :]}".encode(errors="surrogateescape")
        return line[:1] + (redactor.data(text) if searches else redactor.known(text))

    hidden = {line: new for line in set(section.split(b"\n")) if (new := clean(line)) != line}
    if not hidden:
        return section, set()
    section = HUNK.sub(lambda hunk: b"".join(_around(hunk, hidden)), section)
    # A weak password could be guessed from the hash of its file.
    lines = re.sub(rb"(?m)^index \w+\.\.\w+.*\n", b"", section, count=1).split(b"\n")
    signs = {line[:1] for line in lines if line in hidden and not line.startswith((b"--- ", b"+++ "))}
    return b"\n".join(hidden.get(line, line) for line in lines), signs


def _around(hunk: re.Match[bytes], hidden: dict[bytes, bytes]) -> Iterator[bytes]:
    """A hunk in pieces that leave out the unchanged lines with a secret, which could never match.

    One that directly follows a change stays: git takes a hunk that ends in a change for the file's end."""
    lines = re.findall(rb".+\n?(?:\\.*\n?)?", hunk[4])
    is_left_out = [
        line[:1] == b" " and line.partition(b"\n")[0] in hidden and (at == 0 or lines[at - 1][:1] == b" ")
        for at, line in enumerate(lines)
    ]
    if not any(is_left_out):
        yield hunk[0]
        return
    old, new = int(hunk[1]), int(hunk[3])
    for leaves_out, run in groupby(zip(is_left_out, lines, strict=True), lambda each: each[0]):
        piece = [line for _, line in run]
        before, after = (sum(line[:1] != sign for line in piece) for sign in (b"+", b"-"))
        if not leaves_out and any(line[:1] != b" " for line in piece):
            yield b"@@ -%d,%d +%d,%d @@\n" % (old - (not before), before, new - (not after), after)
            yield from piece
        old, new = old + before, new + after
