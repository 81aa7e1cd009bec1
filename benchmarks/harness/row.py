"""The parts that all measurements share. Each is a module with `measure() -> list[Row]`, named in ROWS."""

import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = str(Path(sys.executable).with_name("hardknock-chaos"))
PEERS = Path(sys.prefix, "peers")


@dataclass(frozen=True)
class Row:
    """One line of the table. Figures send_load their units."""

    work: str
    ours: str
    beside: str
    ratio: float | None
    """Ours over theirs. None where the target is an amount."""
    target: str
    reached: bool


def peer(name: str, program: str) -> str:
    """A program from the virtual environment of `mitmproxy` or `inspect-ai`."""
    path = PEERS / name / "bin" / program
    if not path.exists():
        sys.exit(f"{path} is missing. `make bench` installs it.")
    return str(path)
