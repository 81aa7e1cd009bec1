"""What is kept of a trial besides its verdict."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Self

from hardknock_chaos.history import History
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.recordings.results import WorkResult


@dataclass(frozen=True)
class Artifacts:
    """A trial's history, output and patch. They are stored as given, so secrets must be redacted first."""

    history: History
    stdout: bytes
    stderr: bytes
    patch: bytes
    recordings: Recordings = field(default_factory=dict)
    """Only a trial that recorded has any, whatever its verdict."""
    result: WorkResult | None = None
    """What it produced, if it was run while `like_control` had no stable result."""

    def packed(self) -> list[bytes]:
        """The columns of its row in the database, in the order of the fields."""
        documents = [self.recordings, *([self.result.model_dump()] if self.result else [])]  # a line each
        history, recordings = self.history.to_jsonl().encode(), "\n".join(map(json.dumps, documents)).encode()
        return [
            zlib.compress(part, 1) for part in (history, self.stdout, self.stderr, self.patch, recordings)
        ]

    @classmethod
    def unpacked(cls, columns: list[bytes]) -> Self:
        """The inverse of `packed`. The recordings may be left out."""
        history, stdout, stderr, patch, *rest = map(zlib.decompress, columns)
        recordings, *results = map(json.loads, rest[0].split(b"\n") if rest else [b"{}"])
        result = WorkResult.model_validate(results[0]) if results else None
        return cls(History.from_jsonl(history.decode()), stdout, stderr, patch, recordings, result)
