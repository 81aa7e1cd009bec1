"""The small files by which a run that has died can be resumed."""

import json
from contextlib import suppress
from pathlib import Path
from time import time_ns
from typing import Any

from hardknock_chaos.common.files import replacing
from hardknock_chaos.evidence.errors import explained
from hardknock_chaos.results import Trial


class PendingReport:
    """A mark that a run's report is still to be written. After a crash, `--resume` writes only that."""

    def __init__(self, home: Path, run: str) -> None:
        self._file = home / "running" / f"{run}.unreported"

    def create(self) -> None:
        with explained(self._file.parent):
            self._file.touch()

    def exists(self) -> bool:
        return self._file.exists()

    def clear(self) -> None:
        with suppress(OSError):
            self._file.unlink()


class InventoryFile:
    """The state of a run's input files, by which `--resume` tells whether they have changed."""

    def __init__(self, home: Path, run: str) -> None:
        self._inventory = home / "running" / f"{run}.inventory"
        self._until = self._inventory.with_suffix(".until")

    def write(self, inventory: dict[str, Any]) -> None:
        with explained(self._inventory.parent):
            self._inventory.parent.mkdir(exist_ok=True)
            _write(self._inventory, inventory)

    def write_until(self, time_ns: int) -> None:
        """Notes up to when the run may have written files, in nanoseconds since 1970."""
        with suppress(OSError):  # The earlier time stands, and excuses fewer files.
            _write(self._until, time_ns)

    def read(self) -> tuple[dict[str, Any], int] | None:
        with suppress(OSError, ValueError):
            return json.loads(self._inventory.read_bytes()), json.loads(self._until.read_bytes())
        return None

    def discard(self) -> None:
        for file in (self._inventory, self._until):
            with suppress(OSError):
                file.unlink()


def _write(file: Path, value: object) -> None:
    with replacing(file, disposable=True) as stream:
        stream.write(json.dumps(value))


class LaunchLog:
    """The trials that a run has started, so that those which die with the run are not forgotten."""

    def __init__(self, folder: Path, run: str) -> None:
        self._file = folder / f"{run}.launches"

    def add(self, trial: Trial) -> None:
        line = json.dumps(trial.model_dump() | {"launched_ns": time_ns()}, default=str)
        with explained(self._file.parent), self._file.open("a", encoding="ascii") as stream:
            stream.write(f"\n{line}")

    def read(self) -> list[tuple[Trial, int]]:
        """Each trial's blank record, and when it was launched, in nanoseconds since 1970."""
        trials = []
        with explained(self._file.parent), suppress(FileNotFoundError):
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError):  # A full disk cut it short, and the trial never started.
                    fields = json.loads(line)
                    launched_ns = fields.pop("launched_ns", time_ns())
                    trials.append((Trial.model_validate(fields), launched_ns))
        return trials

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
