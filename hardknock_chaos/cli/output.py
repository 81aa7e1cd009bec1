"""Standard output and standard error, which may be closed, ASCII-only or a terminal."""

import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

import click

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.reports.wording.text import safe_lines, to_json

if TYPE_CHECKING:
    from hardknock_chaos.reports.terminal.layout import Blocks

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


def print_json(document: object) -> None:
    _print(to_json(document))


def print_blocks(blocks: "Blocks") -> None:
    from hardknock_chaos.reports.terminal.layout import render

    _print(render(blocks, sys.stdout))


def print_bytes(data: bytes) -> None:
    """Exact in a pipe, so that a patch applies; harmless on a terminal."""
    _print(_harmless(data.decode(errors="replace")) if sys.stdout.isatty() else data)


def tell(text: str) -> None:
    """Says something on standard error."""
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
