"""What is kept of a trial besides its verdict."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Self

from hardknock_chaos.history import History
from hardknock_chaos.recordings.recording import Recordings


@dataclass(frozen=True)
class Artifacts:
    """A trial's history, output and patch. They are stored as given, so secrets must be redacted first."""

    history: History
    stdout: bytes
    stderr: bytes
    patch: bytes
    recordings: Recordings = field(default_factory=dict)
    """Only a successful control has any."""

    def packed(self) -> list[bytes]:
        """The columns of its row in the database, in the order of the fields."""
        history, recordings = self.history.to_jsonl().encode(), json.dumps(self.recordings).encode()
        return [
            zlib.compress(part, 1) for part in (history, self.stdout, self.stderr, self.patch, recordings)
        ]

    @classmethod
    def unpacked(cls, columns: list[bytes]) -> Self:
        """The inverse of `packed`. The recordings may be left out."""
        history, stdout, stderr, patch, *recordings = map(zlib.decompress, columns)
        return cls(History.from_jsonl(history.decode()), stdout, stderr, patch, *map(json.loads, recordings))
