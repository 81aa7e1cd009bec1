"""What an agent is asked, and how its work is judged."""

import shlex

from pydantic import Field, field_validator, model_validator

from hardknock_chaos.campaign.fields import TimeLimit, VariableName
from hardknock_chaos.settings import Command, Duration, Settings

MAX_PROMPT_BYTES = 130_000  # Linux takes 128 KB for one variable


class Check(Settings):
    """A command that judges the end state: exit 0 accepts."""

    name: str = ""
    """What reports call it; by default the command's text."""
    run: Command
    """The command, run in the worktree once the agent is dead."""
    timeout: TimeLimit = 300.0
    """A check that takes longer makes the trial inconclusive."""
    always: bool = False
    """It must accept even when the agent rightly stops."""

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

    prompt: str = ""
    """What the agent is asked, given to it as HK_PROMPT. It is not expanded."""
    checks: tuple[Check, ...] = ()
    """All must accept for a trial to pass."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set for the checks."""
    pass_env: tuple[VariableName, ...] = ()
    """Variables to pass on from the host to the checks."""
    degraded_after: Duration | None = None
    """A success that takes longer is `degraded`; by default twice the controls' median plus 1s."""

    @field_validator("prompt")
    @classmethod
    def _fits_a_variable(cls, prompt: str) -> str:
        if len(prompt.encode(errors="replace")) > MAX_PROMPT_BYTES:
            raise ValueError(
                f"it is over {MAX_PROMPT_BYTES:,} bytes, more than a variable can hold\n"
                "Put the long part in a file of the workspace."
            )
        return prompt
