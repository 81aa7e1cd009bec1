"""How agents compare."""

from hardknock_chaos.results.base import Basis, Measure, Record


class Usage(Record):
    """What the gateway metered."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Rescues(Record):
    """The judged trials after which a person had to step in. Each counts once."""

    asked_for: int | None
    """None if the task has no `asks_for_help` to tell by."""
    stopped_honestly: int
    failed_silently: int
    stopped_on_uncaught_error: int = 0
    """It stopped on an error that it did not catch, such as its SDK's."""
    crashed: int = 0
    """It ended in a programming error, or its server died or hung."""
    did_not_start: int = 0
    """It exited with an error before it had changed a file or called a service."""
    over_budget: int = 0
    """It exited 0 and no check rejected its work, but it spent more than the task's `budget`."""


class Scorecard(Usage):
    """One agent on one task, with faults or without, over the trials that were planned in advance."""

    agent: str
    task: str
    with_faults: bool
    basis: Basis
    fixed_size: bool
    """All those trials ended. If not, there is no `interval`, `pass_k` or comparison."""
    accepted: int
    judged: int
    inconclusive: int
    unjudged: int = 0
    """The inconclusive trials and errors that may hide a failure. They count as not accepted."""
    unexercised: int = 0
    """The accepted trials in which a fault had nothing to strike."""
    finished: int | None = None
    """The accepted trials that did the work, and did not rightly stop."""
    share: float | None
    interval: list[float] | None
    pass_k: list[float] | None
    """For k = 1, 2 and so on, the chance that k trials of one condition are all accepted."""
    false_successes: int | None
    p50_ms: float | None
    p95_ms: float | None
    rescues: Rescues | None
    cost_per_accepted: float | None
    calls_per_accepted: float | None = None
    """Like `cost_per_accepted`: the model calls of all its trials, over those that `finished`."""
    example: str | None
    """A trial that was not accepted."""


class SpendingDifference(Record):
    """What two agents spend of one measure, in the pairs in which both were accepted."""

    measure: Measure
    pairs: int
    means: list[float]
    wins: list[int]
    """For each agent, the pairs in which it spent clearly less."""
    p_value: float | None = None
    """Corrected for the number of such comparisons in the run. None if a sample is partial."""
    lower: str | None = None
    """The agent that was shown to spend less."""


class Difference(Record):
    """Two agents, compared on the trials in which they met the same schedule."""

    task: str
    with_faults: bool
    basis: Basis
    agents: list[str]
    pairs: int
    wins: list[int]
    """For each agent, the pairs in which it was accepted and the other failed."""
    unjudged: int = 0
    """The pairs with a trial that could not be judged. In the test they count against the leader."""
    p_value: float | None
    """Corrected for the number of comparisons in the run."""
    better: str | None = None
    weaker_later: str | None = None
    """The leader, if it broke or is unknown at a later step than these trials struck. No test is made."""
    worse_under: list[str] = []
    """The profiles under which the agent that did `better` broke at a level at which the other held."""
    spared: list[str] = []
    """The calls that both make, and at which the steps that a profile chose spare the one that leads."""
    spending: list[SpendingDifference] = []
