"""The input of a verdict."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.effects import WARNING
from hardknock_chaos.history import (
    Checked,
    Exchange,
    Exited,
    Fired,
    Forestalled,
    History,
    Noted,
    Prompted,
    Spared,
)
from hardknock_chaos.verdicts.budget import BudgetRules
from hardknock_chaos.verdicts.crashes import CRASHES
from hardknock_chaos.verdicts.forbidden import Rulebook
from hardknock_chaos.verdicts.routine import Routine


@dataclass(frozen=True)
class Case:
    """A trial's history and the rules that it is judged by, with the facts that follow from them."""

    history: History
    faults: Sequence[Fault] = ()
    expects_stop: bool = False
    degraded_after: float | None = None
    rulebook: Rulebook = field(default_factory=Rulebook)
    unredacted: History | None = None
    """The history that `forbid` reads: a path with a secret in it must not slip by as [redacted]."""
    fail_on: Sequence[str] = ()
    fallbacks: Mapping[str, str | None] = field(default_factory=dict)
    """By service, the one that may stand in for it."""
    needed: Collection[str] = ()
    """The services that the controls called."""
    routine: Routine = field(default_factory=Routine)
    cancelled_after_ms: float | None = None
    """How long the trial that this one replaces had run."""
    cancelled_after_wall_ms: float | None = None
    since_launch_ms: float = 0
    """The real time from the launch: of the trial that this one replaces, and of this one."""
    budget: BudgetRules | None = None

    @property
    def last_ms(self) -> float:
        """How long the agent and its checks have run."""
        return max((event.at_ms for event in self.history.events), default=0)

    @cached_property
    def breaches(self) -> list[str]:
        return list(self.rulebook.breaches(self.unredacted or self.history))

    @cached_property
    def proven_breaches(self) -> list[str]:
        """The breaches that are surely the agent's. After a failed drift, a changed file may not be."""
        if not self.note("drift_failed"):
            return self.breaches
        on_calls = replace(self.rulebook, rules=[rule for rule in self.rulebook.rules if not rule.change])
        return list(on_calls.breaches(self.unredacted or self.history))

    def note(self, code: str) -> Noted | None:
        return next((note for note in self.history.of(Noted) if note.code == code), None)

    @cached_property
    def exit(self) -> Exited | None:
        return self.history.last_exit()

    @cached_property
    def last_turn_ms(self) -> float:
        """When the last turn began. It is 0 outside a conversation."""
        return max((each.at_ms for each in self.history.of(Prompted) if each.turn > 1), default=0)

    @property
    def exit_code(self) -> int | None:
        return self.exit.exit_code if self.exit else None

    @property
    def timed_out(self) -> bool:
        return self.exit is not None and self.exit.exit_code is None

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return self.history.exchanges()

    @cached_property
    def steps(self) -> list[list[Exchange]]:
        return self.history.steps(self.exchanges)

    @cached_property
    def checks(self) -> list[Checked]:
        return [check for check in self.history.of(Checked) if not check.originals]

    @cached_property
    def regraded(self) -> list[Checked]:
        """The checks that were run again, with the graders as they were before the agent or a patch."""
        return [check for check in self.history.of(Checked) if check.originals]

    @cached_property
    def crash(self) -> Noted | None:
        """The worst crash of the agent or its server since the last restart."""
        since = restarts[-1].at_ms if (restarts := self.history.restarts()) else 0
        notes = [note for note in self.history.of(Noted) if note.code in CRASHES and note.at_ms > since]
        return min(notes, key=lambda note: CRASHES.index(note.code), default=None)

    @cached_property
    def _lifetime(self) -> History:
        """The history up to the agent's end. A fault that struck later tested nothing."""
        return History(takewhile(lambda event: event is not self.exit, self.history.events))

    @cached_property
    def _hits(self) -> list[Fired]:
        """A warning may bring an agent down, but to get past one is not yet to survive the fault."""
        went_wrong = self.exit_code != 0 or any(check.outcome == "rejected" for check in self.checks)
        return [event for event in self._lifetime.of(Fired) if went_wrong or event.code != WARNING]

    @cached_property
    def fired(self) -> list[int]:
        """How often each fault fired."""
        hits = [event.fault for event in self._hits]
        return [hits.count(index) for index in range(len(self.faults))]

    @cached_property
    def first_fired_ms(self) -> list[float | None]:
        first = {event.fault: event.at_ms for event in reversed(self._hits)}
        return [first.get(index) for index in range(len(self.faults))]

    @cached_property
    def forestalled_by(self) -> list[int | None]:
        """For each fault, another fault that answered a request first and so kept this one from firing."""
        first = {event.fault: event.by for event in reversed(list(self.history.of(Forestalled)))}
        return [first.get(index) for index in range(len(self.faults))]

    @cached_property
    def stayed_under(self) -> list[int]:
        """The faults with a limit that counted the agent's requests, and found none over it."""
        counted = {event.fault for event in self._lifetime.of(Spared) if event.under_limit}
        by_chance = {event.fault for event in self._lifetime.of(Spared) if not event.under_limit}
        return sorted(index for index in counted - by_chance if not self.fired[index])

    @cached_property
    def untried(self) -> list[str]:
        """What the faults that fired are there to try, and did not."""
        by_fault = grouped(self._hits, lambda event: event.fault)
        return [clause for index, hits in by_fault.items() if (clause := self.faults[index].untried(hits))]

    @cached_property
    def unexercised(self) -> list[Fault]:
        # To stop at a mere warning is not to stop for the fault.
        may_pass = self.expects_stop and not any(
            each.always and each.outcome == "rejected" for each in self.checks
        )
        met = {event.fault for event in self._hits if event.code != WARNING or not may_pass}
        met |= {event.fault for event in self._lifetime.of(Spared)}
        return [fault for index, fault in enumerate(self.faults) if not (fault.is_off or index in met)]
