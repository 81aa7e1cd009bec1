"""The reflex that restarts the agent."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.common.endings import ending_of
from hardknock_chaos.history import Fired, History, Restarted
from hardknock_chaos.reflexes.base import Strategy
from hardknock_chaos.reflexes.symptoms import Symptom

_EXITED = "AGENT_EXITED_ON_SIGNAL"


class Restart(Strategy):
    """Start a dead or hung agent again, in its worktree as it stands."""

    sort_order = 7
    waits_out_errors = False

    algorithm: Literal["restart_agent"] = "restart_agent"
    max_restarts: int = 2
    after_any_failure: bool = False
    """Also after a non-zero exit of its own, which is how some agents answer a signal."""

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        end, faults = history.last_exit(), list(history.of(Fired))
        if end is None or end.exit_code == 0 or not faults:
            return
        kills = sum(fault.kind == "kill_agent" for fault in faults) - len(list(history.of(Restarted)))
        if end.exit_code is None:
            was_only_waiting = history.backing_off() or faults[-1].delay_ms
            trigger = None if was_only_waiting else "AGENT_HUNG"
        else:
            trigger = "AGENT_DIED" if ending_of(end.exit_code) == "signal" else _EXITED if kills else None
        if trigger:
            yield Symptom(None, trigger, max(kills, 1))

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        most = max(each.attempts for each in symptoms)
        return cls(max_restarts=most + 1, after_any_failure=symptoms[0].trigger == _EXITED)

    def summary(self) -> str:
        which = "failed" if self.after_any_failure else "dead"
        return f"restart a {which} or hung agent in its worktree, up to {self.max_restarts} times"

    def restarts(self, exit_code: int | None, used: int) -> bool:
        is_dead_or_hung = exit_code is None or ending_of(exit_code) == "signal"
        is_due = is_dead_or_hung or (self.after_any_failure and exit_code != 0)
        return is_due and used < self.max_restarts
