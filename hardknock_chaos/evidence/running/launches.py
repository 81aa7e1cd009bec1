"""The trials that a run has started, so that those which die with it are not forgotten."""

import json
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.evidence.errors import explained
from hardknock_chaos.evidence.schema import to_json
from hardknock_chaos.results import Trial


class LaunchLog:
    def __init__(self, folder: Path, run: str) -> None:
        self._file = folder / f"{run}.launches"

    def add(self, trial: Trial) -> None:
        with explained(self._file.parent), self._file.open("a", encoding="ascii") as stream:
            stream.write(f"\n{to_json(trial)}")

    def read(self) -> list[Trial]:
        trials = []
        with explained(self._file.parent), suppress(FileNotFoundError):
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError):  # A full disk cut it short, and the trial never started.
                    trials.append(Trial.model_validate(json.loads(line)))
        return trials

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
