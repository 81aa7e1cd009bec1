"""What the wire shows of one attempt. A reflex knows no more in a trial than it would in production."""

from dataclasses import dataclass
from typing import Literal

from hardknock_chaos.protocols.dialect import is_transient, phrase

_ENDINGS = {"cut": "a reply cut short", "lost": "a dropped connection", "silent": "silence"}


@dataclass(frozen=True)
class AttemptOutcome:
    ending: Literal["whole", "cut", "lost", "silent"]
    status: int | None = None
    error: str | None = None
    permanent: bool = False
    retry_after_ms: float | None = None
    is_stream: bool = False
    on_stdio: bool = False
    internal_error: bool = False
    """Under a successful status, the reply says that the service itself failed."""
    credential_refused: bool = False
    session_gone: bool = False
    missing_tool: str | None = None

    @property
    def turned_away(self) -> bool:
        """The answer itself says that the call had no effect."""
        return self.status == 429 or self.credential_refused or self.session_gone or bool(self.missing_tool)

    @property
    def server_died(self) -> bool:
        return self.on_stdio and self.ending == "lost"

    @property
    def may_pass(self) -> bool:
        """It is an error that waiting may mend."""
        return (is_transient(self.status) or self.internal_error) and not self.permanent

    def __str__(self) -> str:
        if self.status and self.status >= 400:
            return f"{self.status} {phrase(self.status)}"
        return "an unknown tool" if self.missing_tool else self.error or _ENDINGS.get(self.ending, "a reply")
