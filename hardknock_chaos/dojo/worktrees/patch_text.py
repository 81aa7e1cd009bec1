"""Reading the text of a patch that git wrote."""

import base64
import codecs
import os
import re
import zlib
from collections.abc import Iterator
from itertools import pairwise

BINARY = b"\nGIT binary patch\n"
HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,\d+)? @@.*\n?((?:[-+ \\].*\n?)*)", re.MULTILINE)
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_NEW_NAME = re.compile(rb'diff --git .*? ("?)b/(.*)\1\n')
_NAMES = re.compile(rb'^--- "?([^\t\r\n"]*).*\n\+\+\+ "?([^\t\r\n"]*).*\n(?=@@ )', re.MULTILINE)
_MAX_KEPT_FILE, _MAX_KEPT = 2**17, 2**19


def sections_of(patch: bytes) -> list[bytes]:
    """The part of each file, after any text that stands before the first."""
    return list(filter(None, _FILE_START.split(patch)))


def files_in(patch: bytes) -> list[bytes]:
    """The part of each file, also in a plain unified diff. Text before the first is left out."""
    files = []
    for section in sections_of(patch):
        starts = [found.start() for found in _NAMES.finditer(section)]
        if _FILE_START.match(section):
            starts[:1] = [0]
        files += [section[start:end] for start, end in pairwise([*starts, len(section)])]
    return files


def name_in(section: bytes) -> str:
    """The file's path after the patch."""
    if not (found := _NEW_NAME.match(section)):
        names = _NAMES.search(section)
        path = names[1 if names[2] == b"/dev/null" else 2] if names else b""
        return os.fsdecode(path.split(b"/", 1)[-1])
    return os.fsdecode(codecs.escape_decode(found[2])[0] if found[1] else found[2])


def abridged(patch: bytes) -> bytes:
    """A patch that is small enough to keep in memory. Of a file that does not fit, only the name is left."""
    kept, room = [], _MAX_KEPT
    for section in sections_of(patch):
        kept.append(
            section if len(section) <= min(room, _MAX_KEPT_FILE) else section.partition(b"\n")[0] + b"\n"
        )
        room -= len(kept[-1])
    return b"".join(kept)


def applied(section: bytes, before: bytes) -> bytes | None:
    """A file's content after its section, or None if the section does not show that."""
    head, marker, hunks = section.partition(BINARY)
    if re.search(rb"^(rename|deleted file) ", head, re.MULTILINE):
        return None
    if marker:
        return next(binary_contents(hunks)) if hunks.startswith(b"literal") else None
    old, new, position = re.findall(rb".*\n|.+", before), [], 0
    for hunk in HUNK.finditer(section):
        start = int(hunk[1]) - (hunk[2] != b"0")
        new += old[position:start]
        position = start
        for sign, line, is_last in re.findall(rb"(?m)^([-+ ])(.*)\n?(\\)?", hunk[4]):
            if sign == b"+":
                new.append(line if is_last else line + b"\n")
            elif sign == b" ":
                new += old[position : position + 1]
            position += sign != b"+"
    return b"".join(new + old[position:]) if HUNK.search(section) else None


def binary_contents(hunks: bytes) -> Iterator[bytes]:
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
