"""What a recorded run produced, as a cassette keeps it. `verdicts/like_control/` makes and compares these."""

from pydantic import Field

from hardknock_chaos.recordings.recording import StrictRecord


class WorkResult(StrictRecord):
    """What a trial produced, redacted and normalised. A line or a write is listed as often as it came."""

    stdout: list[str] = Field(default_factory=list)
    files: dict[str, list[str]] = Field(default_factory=dict)
    """By path, the lines that the agent added, after a `+`, and that it removed, after a `-`.
    A line with neither says what became of the file, such as `(deleted)`."""
    writes: list[str] = Field(default_factory=list)
    """The calls that changed a service."""
    calls: dict[str, int] = Field(default_factory=dict)
    """How many of each call got a sound reply. They show what a trial has abandoned."""

    @property
    def is_empty(self) -> bool:
        return not (self.stdout or self.files or self.writes)


class Reference(StrictRecord):
    """What `like_control` compares the trials of one agent and task with."""

    recorded: WorkResult
    stable: WorkResult | None = None
    """The part of it that two fault-free replays also had, once they have been run."""
