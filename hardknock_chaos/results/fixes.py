"""What might help, and whether it does."""

from typing import Annotated, Any, Literal

from hardknock_chaos.results.base import AS_LIST, Basis, Levels, Placement, Record
from hardknock_chaos.results.envelopes import Envelope
from hardknock_chaos.results.recipes import Recipe

FixStatus = Literal["candidate", "supported", "contradicted", "undecided"]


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


class Candidate(Record):
    """One of the user's own fixes, for one agent and task."""

    name: str
    hypothesis: str | None = None
    """Why its author expected it to help."""
    agent: str
    task: str
    basis: Basis
    status: FixStatus
    reason: str
    comparisons: list[Comparison]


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
