"""Signals to the agent."""

from typing import Literal

from pydantic import field_validator

from hardknock_chaos.faults.acting import ActingFault
from hardknock_chaos.faults.base import Unsaid
from hardknock_chaos.faults.effects import SignalAgent

_BY_NUMBER = {"1": "HUP", "2": "INT", "3": "QUIT", "6": "ABRT", "9": "KILL", "11": "SEGV", "15": "TERM"}
_NAMES = (*_BY_NUMBER.values(), "STOP", "USR1", "USR2")


class KillAgent(ActingFault):
    """The agent's process group gets a signal mid-task, once unless `times` says otherwise; for an agent
    with `start`, the server's does. Given `after` and no `service`, `at` or `match`, it strikes by the
    clock."""

    sort_order = 14

    kind: Literal["kill_agent"] = "kill_agent"
    signal: str = "KILL"
    """A name such as `TERM` or `SIGINT`, or a number."""
    restart: bool = False
    """Once it has ended, with any exit code, it starts again in the same worktree and home, and with a new
    `timeout`. An agent with `start` gets a new server and then runs its command again."""

    @field_validator("signal")
    @classmethod
    def _is_a_signal(cls, typed: str) -> str:
        name = _BY_NUMBER.get(typed, typed.upper().removeprefix("SIG"))
        if name not in _NAMES:
            raise ValueError(f"'{typed}' is not a signal that can be sent\nChoose from: {', '.join(_NAMES)}.")
        return name

    @property
    def restarts_agent(self) -> bool:
        return self.restart

    def act(self) -> SignalAgent:
        return SignalAgent(f"the agent got SIG{self.signal}", f"SIG{self.signal}", self.restart)

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        signal = str(unsaid.pop("signal", "KILL")).upper().removeprefix("SIG")
        named = f"signal {signal}" if signal.isdigit() else f"a SIG{signal}"
        return f"a restart after {named}" if unsaid.pop("restart", False) else f"{named} sent to it"
