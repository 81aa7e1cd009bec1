"""What runs have taught about an agent."""

from typing import Any, Literal

from hardknock_chaos.results.base import Basis, Record
from hardknock_chaos.results.fixes import Scope

LessonKind = Literal["holds", "breaks", "finding", "interaction", "helps", "harms", "no_gain"]
MAX_PATCH, MAX_TEXT, MAX_ERROR = 100_000, 2000, 1500
"""The most that a lesson keeps of a patch, of a hypothesis or a setting, and of an error."""
MAX_ERRORS = 6
"""The most errors of one source that a merge keeps."""


class SeenError(Record):
    """An error in a failing trial."""

    source: Literal["agent", "check", "service", "verdict"]
    name: str = ""
    """The check's or the service's."""
    text: str


class Lesson(Record):
    """One claim about one agent on one task under one condition, with the trials that bear on it."""

    lesson_id: str
    topic: str
    """A key that is equal for lessons to which the same trials apply."""
    kind: LessonKind
    about: str | None = None
    """The finding, the reflex's id or the candidate's name."""
    scope: Scope
    task: str | None = None
    """None only in the result of a run of version 0.1.0."""
    basis: Basis
    condition: str
    faults: list[dict[str, Any]] = []
    claim: str
    evidence_for: list[str] = []
    evidence_against: list[str] = []
    uncited: dict[str, tuple[int, int]] = {}
    """By run, how many more trials were for it and against it, beyond the sample that is cited."""
    runs: list[str] = []
    contradicted: bool = False
    """Some run concluded otherwise."""
    stale: bool = False
    """The agent, its model or the task's checks have changed since."""
    hypothesis: str | None = None
    """What its candidate was meant to put right, in the words of whoever proposed it."""
    errors: list[SeenError] = []
    """The errors that it answers: those of its failing trials that had no fix."""
    errors_with_fix: list[SeenError] = []
    """Those of the trials that failed with its fix."""
    reason: str | None = None
    """For a fix, what the pairs showed in the run that last claimed it."""
    patch: str | None = None
    """Its candidate's diff, less any secret. Bytes that are not UTF-8 are lone surrogates."""
    patch_notes: list[str] = []
    """How `patch` differs from the one that was tested, or why it was not kept."""
    patch_folder: str = ""
    """The folder of the repository at which the patch's paths start."""
    settings: list[str] = []
    """Its candidate's `env`, `prompt` and `command`, less any secret."""
    imported: bool = False
    """It came from a file, and no run here has learned it."""
    trials_elsewhere: int = 0
    """How many of its trials are known only from imported files."""
    cited_elsewhere: list[str] = []
    """Those of them that it cites."""

    @property
    def trials_for(self) -> int:
        return len(self.evidence_for) + sum(more for more, _ in self.uncited.values())

    @property
    def trials_against(self) -> int:
        return len(self.evidence_against) + sum(more for _, more in self.uncited.values())

    @property
    def cited(self) -> set[str]:
        return {*self.evidence_for, *self.evidence_against}
