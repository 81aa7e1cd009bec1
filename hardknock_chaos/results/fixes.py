"""What might help, and whether it does."""

from typing import Annotated, Any, Literal

from hardknock_chaos.results.base import AS_LIST, Basis, Levels, Placement, Record
from hardknock_chaos.results.envelopes import Envelope
from hardknock_chaos.results.recipes import Recipe

FixStatus = Literal["candidate", "supported", "contradicted", "undecided"]
CandidateStatus = FixStatus | Literal["no_worse"]
WORKING_TREE = "working-tree"
"""The name of the candidate that `run --against` tests."""
Measure = Literal["success", "no_duplicate", "no_wrong_result", "no_hang", "clean_end"]
"""What a trial must show to win its pair. A clean end is a success or an honest stop."""


class Pair(Record):
    """Two trials under one fault schedule."""

    treated: str
    untreated: str | None
    """None where the treated trial alone settles the matter."""
    gain: Literal[-1, 0, 1] | None
    """1 if only the treated arm succeeded, -1 if only the other did, None if an arm could not be judged."""
    bounds: Annotated[tuple[int | None, int], AS_LIST] | None = None
    """Where an arm could not be judged, the least and the most that the gain may have been."""
    added_ms: float | None = None
    """How long the treated arm took beyond the controls' median, if it succeeded."""
    recovery_ms: float | None = None
    abandoned: bool = False
    """The treated arm went on without a step that never succeeded."""

    @property
    def may_be_a_loss(self) -> bool:
        return (self.bounds[0] if self.bounds else self.gain) == -1


class Comparison(Record):
    """One question about a fix, and the pairs that answer it."""

    check: Literal["gain", "timed", "no_fault", "permanent", "steps"]
    profile: str | None = None
    levels: Levels = {}
    faults: list[dict[str, Any]] = []
    placement: Placement = ()
    measure: Measure = "success"
    outcome: Literal["helps", "harms", "no_gain", "no_harm", "undecided"] = "undecided"
    harm: str | None = None
    """A harm that one trial is enough to show, such as a duplicated effect."""
    harm_in: str | None = None
    """That trial."""
    obstacle: str | None = None
    """What last kept the fix from acting. Such a pair is not judged, so that it can be put right."""
    wins: int = 0
    losses: int = 0
    ties: int = 0
    unjudged: int = 0
    pairs: list[Pair] = []

    @property
    def is_in_doubt(self) -> bool:
        return self.outcome == "undecided" and any(pair.may_be_a_loss for pair in self.pairs)


class Scope(Record):
    """The agent and models for which a lesson or reflex holds, whatever the repository or commit."""

    agent: str
    identity: str | None = None
    """The hash of the agent's settings, files and version."""
    code: str | None = None
    """The hash of the code that it runs: empty if there is none, and None if that is not known."""
    checks: str | None = None
    """The hash of what its task accepts as a success. None if that is not known."""
    version: str | None = None
    models: list[str] = []
    service: str | None = None


class Spend(Record):
    """What a trial took, as a mean."""

    cost: float | None
    model_calls: float | None
    duration_ms: float | None


class SpendChange(Record):
    """What a trial took without a candidate and with it. Each condition that both arms met weighs alike."""

    with_faults: bool
    conditions: int
    before: Spend
    after: Spend


class Shift(Record):
    """A condition in which the trials of the working tree ended otherwise than those of the ref."""

    profile: str | None
    where: str
    """Its levels and step, in words."""
    direction: Literal["better", "worse", "unknown"]
    before: str
    after: str
    trial: str
    """One of the working tree's."""


class Against(Record):
    """The commit that the working tree was compared with, and what differed."""

    ref: str
    commit: str
    conditions: int
    """In how many the working tree was judged."""
    shifts: list[Shift] = []
    """As first seen. Only `comparisons` confirm one."""


class Candidate(Record):
    """One of the user's own fixes, for one agent and task."""

    name: str
    hypothesis: str | None = None
    """Why its author expected it to help."""
    agent: str
    task: str
    basis: Basis
    status: CandidateStatus
    """Only the working tree can be `no_worse`, and only harm makes it `contradicted`."""
    reason: str
    comparisons: list[Comparison]
    before: list[Envelope] = []
    after: list[Envelope] = []
    """The envelopes without it and with it: all of them for the working tree, and otherwise those of the
    profiles under which a supported candidate helped."""
    spend: list[SpendChange] = []
    against: Against | None = None


class Reflex(Record):
    """A recovery that the histories of failing trials suggest."""

    reflex_id: str
    agent: str
    task: str
    profile: str
    service: str | None
    basis: Basis
    status: FixStatus = "candidate"
    armed: bool = False
    trigger_condition: str
    strategy: dict[str, Any]
    summary: str
    needs: str | None = None
    """What the user must supply before it can work."""
    unsafe_calls: list[str] = []
    """The calls that it would resend, and that were not known to be safe to repeat."""
    recipe: Recipe | None = None
    """The change that does the same inside the agent's client."""
    provenance: dict[str, Any]
    scope: Scope | None = None
    stale: bool = False
    """The agent, its model or the task's checks have changed since."""
    reason: str | None = None
    """Why it has its status, once it has been tested."""
    comparisons: list[Comparison] = []
    rivals: int = 1
    """How many fixes competed for the same failure. The bar rises with them."""
    before: Envelope | None = None
    after: Envelope | None = None
    """For a supported reflex, the envelope measured again with it."""
    added_ms: float | None = None
    """The median delay that it added to the trials that it saved, against the controls."""

    @property
    def cited(self) -> set[str]:
        pairs = [pair for record in self.comparisons for pair in record.pairs]
        points = [point for envelope in (self.before, self.after) if envelope for point in envelope.points]
        ids = [
            *self.provenance.get("trials", ()),
            *(arm for pair in pairs for arm in (pair.treated, pair.untreated)),
            *(point.example for point in points),
        ]
        return set(filter(None, ids))
