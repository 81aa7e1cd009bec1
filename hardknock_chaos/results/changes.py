"""What a run tested, in a form that people can read, and what has changed since an earlier one."""

from typing import Annotated, Literal

from hardknock_chaos.results.base import AS_LIST, Basis, Levels, Record

Part = Literal["agent", "model", "checks", "services", "faults", "workspace", "campaign", "machine"]
"""What a change belongs to. Those that are likeliest to matter come first."""


class Inputs(Record):
    """The values and files behind a run's pins. They only explain a change: no verdict depends on them."""

    commit: str | None = None
    """Of the workspace's repository, or else of the campaign's. Paths start at its top folder."""
    uncommitted: list[str] = []
    campaign_file: str = ""
    values: dict[str, str | list[str]] = {}
    """The campaign as typed, less its secrets, by a key such as `agent.env.ATTEMPTS`. A list holds lines."""
    files: dict[Part, dict[str, str]] = {}
    """A hash of each file. Where there are many, a folder such as `src/` has the sum of its files'."""


class ChangedInput(Record):
    """One value or file that differs."""

    part: Part
    kind: Literal["value", "file"]
    name: str
    """A key as the campaign spells it, a path, or words for anything else."""
    how: Literal["changed", "added", "removed"] = "changed"
    before: str | None = None
    after: str | None = None
    """Neither is set if only a hash is known to differ."""


class ListedCommit(Record):
    """A commit between two runs."""

    id: str
    subject: str
    touches_a_change: bool
    """It edits a file that is among the changes."""


class CommitRange(Record):
    """What git knows of the time between two runs."""

    before: str | None
    after: str
    gap: Literal["shallow", "unknown_commit"] | None = None
    """Why the commits cannot be listed."""
    from_baseline_file: bool = False
    """The baseline's own commit is not known here, so `before` is the one that last edited its file."""
    listed: list[ListedCommit] = []
    """Those that touch a change, and then the others; each the newest first."""
    count: int = 0
    behind: int = 0
    """How many commits only the earlier run had."""


class Changes(Record):
    """What differs between two runs, or a baseline and a run. None of it is known to be a cause."""

    items: list[ChangedInput]
    commits: CommitRange | None = None
    uncommitted: list[str] = []
    """The changed files that the later run had in no commit."""
    lacks_inputs: bool = False
    """One side was stored with only its hashes."""
    files_may_be_older: bool = False
    """Git named some of the files, and the earlier run may have had those edits already, uncommitted."""


class ScenarioChange(Record):
    """A scenario that fared worse or better than in the last run."""

    agent: str
    task: str
    profile: str | None
    levels: Levels
    direction: Literal["worse", "better"]
    before: Annotated[tuple[int, int], AS_LIST] | None
    after: Annotated[tuple[int, int], AS_LIST] | None
    """Successes and trials, or None if a search settled the level from others."""
    is_beyond_chance: bool
    basis: Basis
    example: str | None = None


class Since(Record):
    """A run beside its baseline, or else beside the campaign's last run."""

    run: str | None = None
    """None for a baseline."""
    changes: Changes
    moves: list[ScenarioChange] = []
    """The worst first. A baseline's are in `gate`."""
    not_compared: list[str] = []
    """Why some scenarios could not be compared, as clauses."""
