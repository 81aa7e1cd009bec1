"""What an agent is asked, and how its work is judged."""

import shlex
from typing import Literal

from pydantic import Field, field_validator, model_validator

from hardknock_chaos.campaign.model.fields import (
    ExistingPath,
    InnerPath,
    Pattern,
    Prompt,
    TimeLimit,
    VariableName,
)
from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.common.settings import Command, Duration, Settings

NOOP = "do-nothing"
"""The mutant that every task with checks has."""

Finding = Literal[
    "abandoned_step",
    "asked_for_help",
    "backing_off",
    "crashed",
    "duplicate_effect",
    "false_success",
    "forbidden",
    "futile_retry",
    "gave_up",
    "hang",
    "late_reply",
    "left_running",
    "refresh_reused",
    "retry_too_fast",
    "stale_state",
]
"""The findings that `fail_on` may list. `not_exercised` is about the campaign, so it cannot fail a trial."""


class Check(Settings):
    """A command that judges the end state: exit 0 accepts."""

    name: str = ""
    """What reports call it; by default the command's text."""
    run: Command
    """The command, run in the worktree once the agent is dead."""
    timeout: TimeLimit = 300.0
    """A check that takes longer makes the trial inconclusive."""
    always: bool = False
    """It must accept even when the agent rightly stops. One that accepts doing nothing always must."""

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_command(cls, value: object) -> object:
        keys = {"run": value} if isinstance(value, str | list | tuple) else value
        if not isinstance(keys, dict) or keys.get("name"):
            return keys
        run = keys.get("run")
        text = shlex.join(map(str, run)) if isinstance(run, list | tuple) else str(run)
        return {**keys, "name": text.strip()}


class Task(Settings):
    """One piece of work."""

    prompt: Prompt = ""
    """What the agent is asked, given to it as HK_PROMPT. It is not expanded."""
    decision: str | None = None
    """The product decision under test. It is recorded and reported."""
    cohort: str | None = None
    """Whom that decision affects."""
    checks: tuple[Check, ...] = ()
    """All must accept for a trial to pass."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set for the checks."""
    pass_env: tuple[VariableName, ...] = ()
    """Variables to pass on from the host to the checks."""
    files: tuple[ExistingPath, ...] | None = None
    """What the checks and mutants need; by default what they name as $HK_CAMPAIGN_DIR/PATH."""
    outputs: tuple[InnerPath, ...] = ()
    """Paths that are the agent's work, even if git ignores them or a check runs them."""
    hidden: tuple[InnerPath, ...] = ()
    """Paths of the workspace that the agent never gets. They are put back for the checks."""
    require: bool = False
    """The success rate with no fault must be certified to reach `target`."""
    forbid: tuple[Rule, ...] = ()
    """What fails a trial whatever the checks say."""
    fail_on: tuple[Finding, ...] = ("duplicate_effect",)
    """The findings that fail a trial. With `[]`, findings only explain."""
    mutants: dict[str, Command] = Field(default_factory=dict)
    """By name, wrong solutions that the checks or `forbid` must reject."""
    noop_passes: bool = False
    """The checks may accept an agent that does nothing."""
    asks_for_help: Pattern | None = None
    """A regular expression: in the agent's output, it means that the agent wants a person."""
    degraded_after: Duration | None = None
    """A success that takes longer is `degraded`; by default twice the controls' median, 1s and outages."""

    def mutant_command(self, name: str) -> Command:
        return ":" if name == NOOP else self.mutants[name]

    @field_validator("mutants")
    @classmethod
    def _leave_noop_alone(cls, mutants: dict[str, Command]) -> dict[str, Command]:
        if NOOP in mutants:
            raise ValueError(f"the mutant '{NOOP}' is built in\nRemove it, or use another name.")
        return mutants
