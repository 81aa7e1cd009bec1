"""Printing to standard output and standard error, which may be closed, ASCII-only or a terminal."""

import io
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

import click

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.reports.wording.commands import from_report
from hardknock_chaos.reports.wording.text import jsonable, safe_lines

if TYPE_CHECKING:
    from hardknock_chaos.reports.terminal.layout import Blocks

T = TypeVar("T")
_SOURCE = f"{__name__}.source"
ANY_PATH = click.Path(readable=False, path_type=Path)
"""A path that click does not check, so that the code that opens it can give the cause and the fix."""
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w"), errors="backslashreplace"))
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def print_as(as_json: bool, value: T, lay_out: Callable[[T], "Blocks"]) -> None:
    """Print a value as JSON or for a person."""
    if as_json:
        print_json(value)
    else:
        print_blocks(lay_out(value))


def print_json(document: object) -> None:
    _print(json.dumps(document, indent=2, default=jsonable) + "\n")


def print_blocks(blocks: "Blocks") -> None:
    from hardknock_chaos.reports.terminal.layout import render

    text = render(blocks, sys.stdout)
    context = click.get_current_context(silent=True)
    _print(from_report(text, source) if context and (source := context.meta.get(_SOURCE)) else text)


def print_commands_from(source: Path) -> None:
    """From now on, the commands in blocks read this report."""
    click.get_current_context().meta[_SOURCE] = str(source)


def print_bytes(data: bytes) -> None:
    """Print the exact bytes to a pipe, so that a patch applies, but only safe text to a terminal."""
    _print(_harmless(data.decode(errors="replace")) if sys.stdout.isatty() else data)


def tell(text: str) -> None:
    """Say something on standard error."""
    with suppress(OSError):
        _write(sys.stderr, _harmless(text))


def _harmless(text: str) -> str:
    return "".join(line + "\n" for line in safe_lines(text))


def _print(data: str | bytes) -> None:
    try:
        _write(sys.stdout, data)
    except BrokenPipeError:
        pass  # The reader has seen enough, and the exit code still stands.
    except OSError as error:
        raise HarnessError(
            f"cannot write to standard output: {error.strerror}",
            "Send it somewhere else. `hardknock-chaos runs` lists the runs that are stored.",
        ) from error


def _write(stream: TextIO, data: str | bytes) -> None:
    try:
        if isinstance(data, bytes):
            stream.buffer.write(data)
        else:
            stream.write(data)
        stream.flush()
    except OSError:
        # Otherwise Python fails again when it flushes on the way out, and changes the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
