"""Bugs to plant in the harness, which the benchmark must then find."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from benchmarks.self_chaos.killing import warm_up
from hardknock_chaos.evidence.files import baselines, cassettes
from hardknock_chaos.scheduler import run


@contextmanager
def _in_place(path: Path) -> Iterator[TextIO]:
    with path.open("w") as stream:
        yield stream
    path.replace(path)  # It ends the write, for the benchmark.


async def _nothing(*_: object) -> None:
    return None


def write_in_place() -> None:
    warm_up()
    cassettes.replacing = baselines.replacing = _in_place


def never_resume() -> None:
    warm_up()
    run.claim_unfinished = _nothing


SABOTAGES = {"write-in-place": write_in_place, "never-resume": never_resume}
