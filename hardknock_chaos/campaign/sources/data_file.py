"""The `file` source: rows from a data file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from hardknock_chaos.campaign.model.fields import File
from hardknock_chaos.campaign.model.task_source import SourceRow, TaskSource


class DataFile(TaskSource):
    """A task for each row of a data file."""

    key: ClassVar = "file"
    sort_order: ClassVar = 0

    file: File
    """JSON Lines, JSON, CSV or YAML, with a task in each row. No agent gets it."""

    def rows(self, folder: Path) -> Iterator[SourceRow]:
        for number, line in enumerate(self.file.read_bytes().splitlines(), 1):
            if line.strip():
                yield SourceRow(json.loads(line), f"line {number}")

    def answer_files(self) -> tuple[Path, ...]:
        return (self.file,)
