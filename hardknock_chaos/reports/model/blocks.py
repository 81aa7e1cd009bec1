"""The blocks that a summary is made of. Their text is plain, or `Prose`, and each renderer escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from hardknock_chaos.common.units import counted
from hardknock_chaos.results import Envelope

Rank = Literal["answer", "evidence", "appendix"]
"""How prominent a section is. Those of the answer make the first screen: what got worse, why, and what next.
The brief terminal summary omits appendices."""
_FIRST_TASKS = 3


@dataclass(frozen=True)
class Paragraph:
    """A sentence or two, after an optional label."""

    text: str
    label: str = ""
    is_detail: bool = False
    """The brief terminal summary leaves it out."""

    def __str__(self) -> str:
        return f"{self.label}: {self.text}" if self.label else self.text


@dataclass(frozen=True)
class ItemList:
    """Short items after a label."""

    label: str
    items: Sequence[str]

    def __str__(self) -> str:
        return f"{self.label}: {'; '.join(self.items)}"


@dataclass(frozen=True)
class TaskLine:
    """One task of a set, with what became of it and the trial that shows it."""

    task: str
    text: str
    trial: str

    def __str__(self) -> str:
        return f"task {self.task}: {self.text}" if self.text else f"task {self.task}"


@dataclass(frozen=True)
class Statement:
    """One outcome in words, with a trial that shows it."""

    outcome: str
    subject: str
    agent: str
    text: str
    trial: str | None = None
    why: str = ""
    """What happened in `trial`."""
    heading: str = ""
    """Introduces this statement and the next ones about the same subject and agent."""
    case: str = ""
    """Its name as a test case, which is the same from run to run so that CI can follow it."""
    tasks: Sequence[TaskLine] = ()
    """Of a task set, the tasks to list beneath it."""
    is_explained: bool = False
    """A problem on the same screen says why such a trial failed, and how to run it again."""

    @property
    def first_tasks(self) -> Sequence[TaskLine]:
        """Those that a short report shows. A last one takes no more room than saying that it is left out."""
        return self.tasks if len(self.tasks) <= _FIRST_TASKS + 1 else self.tasks[:_FIRST_TASKS]

    @property
    def other_tasks(self) -> Sequence[TaskLine]:
        return self.tasks[len(self.first_tasks) :]


@dataclass(frozen=True)
class Statements:
    """A list of statements, under a name for their subjects."""

    about: str
    items: Sequence[Statement]


@dataclass(frozen=True)
class TableRow:
    """The cells of one row. The other fields are as in a `Statement`."""

    cells: Sequence[str]
    outcome: str = ""
    trial: str | None = None
    case: str = ""


@dataclass(frozen=True)
class Table:
    """Rows of figures. The first cell of a row names it."""

    header: Sequence[str]
    rows: Sequence[TableRow]


@dataclass(frozen=True)
class Snippet:
    """YAML for the reader to copy."""

    caption: str
    text: str


@dataclass(frozen=True)
class CodeChange:
    """Lines for the reader to paste into the agent. No format wraps or cuts them."""

    label: str
    text: str
    code: str
    language: str

    def as_lines(self) -> list[str]:
        return [f"{self.label}: {self.text}", *self.code.splitlines()]


@dataclass(frozen=True)
class TestedFix:
    """A reflex or a candidate that pairs of trials have tested."""

    outcome: str
    standing: str
    """The outcome, and whether the reflex is armed or stale."""
    title: str
    reason: str
    pairs: Table
    command: str | None
    short_reason: str | None = None
    effect: Sequence[tuple[str, str]] = ()
    envelopes: dict[str, Envelope] = field(default_factory=dict)
    """Before and after, for a format that can draw them."""


@dataclass(frozen=True)
class ProblemEntry:
    """Trials that failed alike, with the one that shows it best."""

    number: int
    """The fixes refer to it by this."""
    title: str
    """The harm, and the call."""
    cause: str
    """The fault, what the agent did, and the check that failed with its message."""
    trial: str
    trials: Sequence[str]
    is_grave: bool
    """It is worse than a plain failure."""

    @property
    def count(self) -> str:
        return counted(len(self.trials), "trial")


@dataclass(frozen=True)
class ProblemList:
    """Problems, the worst first."""

    items: Sequence[ProblemEntry]


@dataclass(frozen=True)
class LabelledLine:
    """A sentence or two under a short label, which the next lines may share."""

    label: str
    text: str
    outcome: str = ""
    command: str | None = None
    """For the reader to copy."""
    trial: str | None = None
    compared: str | None = None
    """A failing trial, which the page offers to open beside a passing one."""


@dataclass(frozen=True)
class Lines:
    """Labelled lines, set in two columns."""

    items: Sequence[LabelledLine]


Block = Paragraph | ItemList | Statements | Table | Snippet | CodeChange | TestedFix | ProblemList | Lines


@dataclass(frozen=True)
class Section:
    """Blocks under a title."""

    id: str
    title: str
    rank: Rank
    blocks: Sequence[Block]
    task: str = ""
    """The task that it is about, if each task has such a section."""
    decides: bool = False
    """Its outcomes decide the exit code. Elsewhere a failure is only a result."""

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.task}" if self.task else self.title


@dataclass(frozen=True)
class Answer:
    """The first thing that a report says."""

    outcome: str
    """`held`, `broke` or `unknown`; or `mapped`, if the news is mixed or nothing could pass or fail."""
    decision: str
    """What the reader may conclude, in a few words, such as "Do not ship."."""
    headline: str
    """What was found that leads to it."""
    support: Sequence[Paragraph] = ()


@dataclass(frozen=True)
class Notice(Paragraph):
    """A caveat with its fix. One that is `unsound` follows the decision, and others follow what next."""

    unsound: bool = False


@dataclass(frozen=True)
class Summary:
    """All that a run's report says. Every format shows the status, answer, caveats and scope."""

    campaign: str
    facts: str
    status: str | None
    """Why the results are partial, if they are."""
    answer: Answer
    caveats: Sequence[Notice]
    sections: Sequence[Section]
    scope: Sequence[str]
    """What the results do and do not show."""
    footer: Sequence[Paragraph]
    reflex_hint: str | None
    """Where to find the reflexes, for a format that omits the appendices."""

    def ranked(self, *ranks: Rank) -> list[Section]:
        return [each for each in self.sections if each.rank in ranks]

    def statements(self, section_id: str) -> list[Statement]:
        blocks = (block for each in self.sections if each.id == section_id for block in each.blocks)
        return [each for block in blocks if isinstance(block, Statements) for each in block.items]
