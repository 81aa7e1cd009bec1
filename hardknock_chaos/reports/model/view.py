"""The view model: all that a summary says, as plain text, for any renderer to lay out."""

from dataclasses import dataclass

from hardknock_chaos.reports.model import scorecard
from hardknock_chaos.reports.model.gate import GateView
from hardknock_chaos.reports.wording import envelopes


@dataclass(frozen=True)
class Failure:
    profile: str
    agent: str
    what: str
    trial: str
    verdict: str = "fail"


@dataclass(frozen=True)
class Decision:
    """One requirement."""

    outcome: str
    profile: str
    agent: str
    what: str
    trial: str | None


@dataclass(frozen=True)
class Row:
    """One envelope."""

    profile: str
    agent: str
    place: str
    """The profile, with the levels at which its other ladders stand."""
    headline: str
    outcome: envelopes.Outcome
    counts: str
    recovery: str
    slowdown: str
    failure: Failure | None
    frontier: str | None
    """A heading, on the first row of a frontier."""


@dataclass(frozen=True)
class Proposal:
    id: str
    scope: str
    profile: str
    what: str


@dataclass(frozen=True)
class Fix:
    """A reflex or a candidate that pairs have tested."""

    status: str
    id: str | None
    what: str
    reason: str
    tally: str | None
    """Stands in for the reason where room is short."""
    effect: list[tuple[str, str]]
    command: str | None


@dataclass(frozen=True)
class Notice:
    text: str
    unsound: bool

    @property
    def label(self) -> str:
        return "No sound answer" if self.unsound else "Note"


@dataclass(frozen=True)
class Summary:
    run: str
    campaign: str
    facts: str
    status: str | None
    gate: GateView | None
    requirements: list[Decision]
    interactions: list[Failure]
    interactions_yaml: str
    rows: list[Row]
    controls: list[str]
    failed_controls: list[Failure]
    reflexes: list[Proposal]
    fixes: list[Fix]
    caveats: list[Notice]
    notes: list[str]
    boards: list[scorecard.Board]
    boards_lead: bool
    total: str | None
    pins: str | None

    @property
    def failures(self) -> list[Failure]:
        """A scorecard that leads gives the reasons for the controls itself."""
        return [
            *([] if self.boards_lead else self.failed_controls),
            *(row.failure for row in self.rows if row.failure),
        ]
