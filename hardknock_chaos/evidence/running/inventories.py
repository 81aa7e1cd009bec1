"""What `--resume` needs to know of a run's files. It is kept for as long as the run may be resumed."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardknock_chaos.common.files import replacing
from hardknock_chaos.evidence.errors import explained


class InventoryFile:
    def __init__(self, home: Path, run: str) -> None:
        self._inventory = home / "running" / f"{run}.inventory"
        self._until = self._inventory.with_suffix(".until")

    def write(self, inventory: dict[str, Any]) -> None:
        with explained(self._inventory.parent):
            self._inventory.parent.mkdir(exist_ok=True)
            _write(self._inventory, inventory)

    def write_until(self, moment: int) -> None:
        """Up to when the run may have written files, in nanoseconds since 1970."""
        with suppress(OSError):  # The earlier time stands, and excuses fewer files.
            _write(self._until, moment)

    def read(self) -> tuple[dict[str, Any], int] | None:
        with suppress(OSError, ValueError):
            return json.loads(self._inventory.read_bytes()), json.loads(self._until.read_bytes())
        return None

    def discard(self) -> None:
        for file in (self._inventory, self._until):
            with suppress(OSError):
                file.unlink()


def _write(file: Path, value: object) -> None:
    with replacing(file, anew=True) as stream:
        stream.write(json.dumps(value))
