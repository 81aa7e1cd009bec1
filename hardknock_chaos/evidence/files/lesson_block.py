"""The block of lessons that `reflex export --markdown` keeps in a file of the user's."""

import re
from collections.abc import Sequence
from pathlib import Path

from hardknock_chaos.common.files import replacing
from hardknock_chaos.errors import UsageError

BEGIN, END = "<!-- hardknock-chaos:lessons:begin -->", "<!-- hardknock-chaos:lessons:end -->"


def write_block(path: Path, lines: Sequence[str]) -> bool:
    """Writes the lines between the markers, or else at the end. Returns whether the file changed."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a file", "Name a Markdown file, such as AGENTS.md.")
        old = path.read_bytes() if path.exists() else b""
        if (new := _with_block(old, lines, path)) != old:
            with replacing(path) as stream:
                stream.buffer.write(new)
    except (OSError, RuntimeError) as error:  # the latter for a loop of links
        reason = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot update {path}: {reason}", "Name a file that you can write.") from error
    return new != old


def _with_block(old: bytes, lines: Sequence[str], path: Path) -> bytes:
    if b"\0" in old:
        raise UsageError(f"{path} is UTF-16, or not text", "Save it as UTF-8.")
    newline = found[0] if (found := re.search(rb"\r\n|\n|\r", old)) else b"\n"
    begins, ends = (_lines_with(marker, old) for marker in (BEGIN, END))
    body = newline + b"".join(line.encode() + newline for line in lines)
    if not begins and not ends:
        gap = newline * (1 if old.endswith(newline) else 2) if old else b""
        return old + gap + BEGIN.encode() + body + END.encode() + newline
    if len(begins) != 1 or len(ends) != 1 or begins[0].start() > ends[0].start():
        raise UsageError(
            f"{path} has {len(begins)} begin and {len(ends)} end markers, so it was left as it is",
            f"Keep one line `{BEGIN}` and after it one line `{END}`, or delete them all.",
        )
    return old[: begins[0].end()] + body + old[ends[0].start() :]


def _lines_with(marker: str, text: bytes) -> list[re.Match[bytes]]:
    """A marker that is only mentioned in a sentence does not count."""
    start = rb"(?:\A(?:\xef\xbb\xbf)?|(?<=[\r\n]))"
    return list(re.finditer(start + rb"[ \t]*" + re.escape(marker.encode()) + rb"[ \t]*(?![^\r\n])", text))
