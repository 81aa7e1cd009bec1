"""The runs whose caller has yet to report on them. If it dies first, `--resume` reports and runs nothing."""

from contextlib import suppress
from pathlib import Path

from hardknock_chaos.evidence.errors import explained


class PendingReport:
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
