"""Redacting the secrets in a patch in such a way that the rest still applies."""

import base64
import re
import zlib
from collections.abc import Iterator

from hardknock_chaos.redaction.redactor import Redactor

_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_OF_CREDENTIALS = re.compile(
    rb"diff --git .*(?:\.env(?:\.(?!example|sample|template|test)\w+)*"
    rb"|/\.(?:envrc|npmrc|pypirc|git-credentials)"
    rb'|/(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini))?)"?\n'
)
_HEADING_WIDTH = 80  # git cuts the line that it quotes after a hunk's @@
_BINARY = b"\nGIT binary patch\n"


def without_secrets(diff: bytes, redactor: Redactor) -> tuple[bytes, list[str]]:
    """The redacted patch, and a note on each way in which it now differs from the agent's work."""
    sections = list(filter(None, _FILE_START.split(diff)))
    for section in filter(_OF_CREDENTIALS.match, sections):
        contents = b"\n".join(line[1:] for line in section.split(b"\n"))
        redactor.add_found(each.value for each in redactor.notice(contents))
    redactor = redactor.for_work()
    redactor.notice(diff)
    if not redactor:
        return diff, []
    kept, notes = [], []
    for section in sections:
        head, marker, hunks = section.partition(_BINARY)
        if marker and any(map(redactor.finds_part_in, _contents(hunks))):
            name = head.partition(b"\n")[0].rpartition(b" b/")[2] or head.partition(b"\n")[0]
            notes.append(
                f"The stored patch lacks {name.decode(errors='replace')}: it is binary and holds a secret."
            )
            continue
        lines = head.split(b"\n")
        cleaned = [_clean(line, redactor) for line in lines]
        changed = {
            old[:1] for old, new in zip(lines, cleaned, strict=True) if old != new and old[:4] != b"--- "
        }
        if changed & {b" ", b"-"}:
            notes.append(
                "The stored patch will not apply whole: it quotes a secret that the workspace holds."
            )
        elif b"+" in changed:
            notes.append("The stored patch has [redacted] where the agent wrote a secret.")
        kept.append(b"\n".join(cleaned) + marker + hunks)
    return b"".join(kept), list(dict.fromkeys(notes))


def _clean(line: bytes, redactor: Redactor) -> bytes:
    if line.startswith(b"@@ ") and len(line) >= _HEADING_WIDTH:
        return redactor.cut_short(line)
    # Only known secrets: hiding the `"password": "test"` of a test would spoil the patch.
    return line[:1] + redactor.known(line[1:])


def _contents(hunks: bytes) -> Iterator[bytes]:
    """The decoded content of a binary file's two hunks, forward and reverse."""
    for hunk in filter(None, hunks.split(b"\n\n")):
        kind, *lines = hunk.split(b"\n")
        # Each line starts with its length. The padding of the last lies past the end of the zlib stream.
        data = zlib.decompressobj().decompress(base64.b85decode(b"".join(line[1:] for line in lines)))
        yield _inserted(data) if kind.startswith(b"delta") else data


def _inserted(delta: bytes) -> bytes:
    """The bytes that a git delta inserts, without its copy instructions."""
    added, position = bytearray(), 0
    for _size in range(2):
        while delta[position] & 0x80:
            position += 1
        position += 1
    while position < len(delta):
        opcode, position = delta[position], position + 1
        if opcode & 0x80:
            position += (opcode & 0x7F).bit_count()
        else:
            added += delta[position : position + opcode]
            position += opcode
    return bytes(added)
