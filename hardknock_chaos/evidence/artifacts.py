"""What is kept of a trial besides its verdict."""

from dataclasses import dataclass

from hardknock_chaos.history import History


@dataclass(frozen=True)
class Artifacts:
    """Stored exactly as given: secrets must be redacted first."""

    history: History
    stdout: bytes
    stderr: bytes
    patch: bytes
