"""What is kept of a trial besides its verdict."""

from dataclasses import dataclass, field

from hardknock_chaos.history import History
from hardknock_chaos.recordings.recording import Recordings


@dataclass(frozen=True)
class Artifacts:
    """Stored exactly as given: secrets must be redacted first."""

    history: History
    stdout: bytes
    stderr: bytes
    patch: bytes
    recordings: Recordings = field(default_factory=dict)
    """Those that a successful control made."""
