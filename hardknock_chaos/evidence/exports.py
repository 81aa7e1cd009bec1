"""The files that `reflex export` writes: reflexes as JSON, and a block of lessons in Markdown."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from hardknock_chaos.errors import UsageError
from hardknock_chaos.files import read_json, replacing
from hardknock_chaos.reflexes.export import FORMAT, Export, ExportedReflex
from hardknock_chaos.reflexes.registry import strategy_of

BEGIN, END = "<!-- hardknock-chaos:lessons:begin -->", "<!-- hardknock-chaos:lessons:end -->"
_MAX_BYTES = 50 * 2**20
_LARGEST_PARAMETER = 10**9
_AGAIN = "Write it again with `hardknock-chaos reflex export > FILE`."


def read_export(path: Path) -> Export:
    try:
        data = read_json(path, _MAX_BYTES, _AGAIN)
        if isinstance(data, dict) and isinstance(version := data.get("format"), int) and version > FORMAT:
            raise UsageError(f"{path} has format {version}, from a newer version", "Upgrade hardknock-chaos.")
        export = Export.model_validate(data)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}", _AGAIN) from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is no export of reflexes, or is damaged: {_flaw(error)}", _AGAIN) from error
    seen = set()
    for reflex in export.reflexes:
        if flaw := "it is listed twice" if reflex.id in seen else reflex.acts and _strategy_flaw(reflex):
            raise UsageError(f"{path}: {reflex.id} cannot be used: {flaw}", _AGAIN)
        seen.add(reflex.id)
    return export


def _strategy_flaw(reflex: ExportedReflex) -> str | None:
    try:
        parameters = strategy_of(reflex.strategy).model_dump()
    except (UsageError, ValidationError) as error:
        return error.cause if isinstance(error, UsageError) else _flaw(error)
    numbers = {key: value for key, value in parameters.items() if isinstance(value, int | float)}
    odd = (key for key, value in numbers.items() if not 0 <= value <= _LARGEST_PARAMETER)
    return next((f"{key} is out of range" for key in odd), None)


def _flaw(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'the top level'}: {first['msg']}"


def write_block(path: Path, lines: Sequence[str]) -> bool:
    """Between the markers, or else at the end. Whether the file changed."""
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
