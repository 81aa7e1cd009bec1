"""The common schedule: when a fault strikes in one trial."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from hardknock_chaos.common import seeds
from hardknock_chaos.faults.base import Fault, FaultContext
from hardknock_chaos.faults.effects import Admit, Avoided, Effect
from hardknock_chaos.protocols.call import Call


@dataclass(frozen=True)
class Hit:
    """An effect that the gateway is to perform. If it turns out to have none, it is taken back."""

    schedule: "Schedule"
    effect: Effect
    tally: int | None
    """What it counts toward `times` of: a step, 0 for the trial, or None for nothing."""
    matching_step: int | None = None
    """The number that `at` was compared with."""


class Schedule:
    """The state of one fault in one trial: its steps, its hits and its memory."""

    def __init__(self, index: int, fault: Fault, seed: int) -> None:
        self.index = index
        self.fault = fault
        self._seed = seed
        self._matching_steps: dict[int, int] = {}
        self._started = False
        self._hits: Counter[int] = Counter()
        self._first_hit: float | None = None
        self.memory: dict[str, Any] = {}

    def _observe(self, call: Call, elapsed: float) -> bool:
        """Count a request's step, and say whether the fault is now active for it."""
        fault = self.fault
        if fault.is_off or not (fault.matches(call.info) or fault.pursues(call, self.memory)):
            return False
        step = self._matching_steps.setdefault(self._step_of(call), len(self._matching_steps) + 1)
        position = fault.position(call, step)
        self._started |= position >= fault.at and elapsed >= fault.after
        is_past = fault.until is not None and position > fault.until
        return self._started and not is_past and not self._has_ended(self._tally(call), elapsed)

    def strike(self, call: Call, elapsed: float, date: float = 0.0) -> Hit | Literal["spared"] | None:
        """Decide on a request. Every request to the fault's service must come by, to be counted."""
        if follow_up := self.fault.follow_up(call):
            return Hit(self, follow_up, None)
        if not self._observe(call, elapsed):
            return None
        step = self._matching_steps[self._step_of(call)]
        nonce = seeds.derive(self._seed, self.index, step, call.attempt)
        context = FaultContext(elapsed, nonce, self.memory, date)
        effect = self.fault.strike(call, context)
        if effect is None:
            return None
        if isinstance(effect, Admit | Avoided):  # It uses up none of the fault.
            return Hit(self, effect, self._tally(call), self.fault.position(call, step))
        if context.draw("probability") >= self.fault.probability:
            return "spared"
        hit = Hit(self, effect, tally := self._tally(call), self.fault.position(call, step))
        self._hits[tally] += 1
        if self._first_hit is None:
            self._first_hit = elapsed
        return hit

    def draws_a_hit(self) -> bool:
        """Whether a fault that goes by the clock strikes in this trial, given its `probability`."""
        return seeds.draw(self._seed, self.index) < self.fault.probability

    @property
    def doubt(self) -> str | None:
        return self.fault.doubt(self.memory)

    def take_back(self, hit: Hit) -> None:
        if hit.tally is not None:
            self._hits[hit.tally] -= 1
        if not self._hits.total():
            self._first_hit = None

    def _step_of(self, call: Call) -> int:
        """What the requests of one step share. A reply without a tool call may be no step of its own."""
        return call.tool_calls_before if self.fault.strikes_tool_calls else call.step

    def _tally(self, call: Call) -> int:
        return call.step if self.fault.per == "step" else 0

    def _has_ended(self, tally: int, elapsed: float) -> bool:
        times, duration = self.fault.times, self.fault.duration
        if times is not None and self._hits[tally] >= times:
            return True
        return duration is not None and self._first_hit is not None and elapsed >= self._first_hit + duration
