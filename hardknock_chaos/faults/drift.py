"""A worktree that changes under the agent."""

from typing import Literal

from hardknock_chaos.common.settings import Command
from hardknock_chaos.faults.acting import ActingFault
from hardknock_chaos.faults.base import Unsaid
from hardknock_chaos.faults.effects import RunCommand


class Drift(ActingFault):
    """A command changes the worktree under the agent, once unless `times` says otherwise. The request of
    step `at` waits for it. Given `after` and no `service`, `at` or `match`, it strikes by the clock. What it
    changes is part of the trial's patch."""

    sort_order = 13

    kind: Literal["drift"] = "drift"
    run: Command
    """It runs in the worktree, with a service's variables. If it fails, the trial is an error."""
    may_undo: bool = False
    """The agent may overwrite the change, as when it is damage to repair. Otherwise that is never a pass."""

    def act(self) -> RunCommand:
        return RunCommand("a command changed the worktree", self.run, self.may_undo)

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        unsaid.pop("run", None)
        unsaid.pop("may_undo", None)
        return "the worktree changed under it"

    def unexercised_hint(self) -> str:
        hint = super().unexercised_hint()
        return f"{hint}, or before the command had finished" if self.service is None else hint
