"""What an agent is asked, and how its work is judged."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, InstanceOf, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticKnownError

from hardknock_chaos.campaign.model.fields import (
    DERIVED,
    ExistingPath,
    File,
    InnerPath,
    Money,
    Pattern,
    Prompt,
    TimeLimit,
    VariableName,
)
from hardknock_chaos.campaign.model.host import HostUser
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
    """A judge of the end state. It has one of `run`, `contains` and `like_control`."""

    needs_one_of: ClassVar = ("run", "contains", "like_control")

    name: str = ""
    """What reports call it; by default its own text."""
    run: Command | None = None
    """A command, run in the worktree once the agent is dead: exit 0 accepts."""
    contains: str | tuple[str, ...] | None = None
    """A text that the agent's stdout must have. Of a list, any item will do."""
    like_control: bool = False
    """The agent must print, change and write what it did in its recording."""
    timeout: TimeLimit = 300.0
    """A check that takes longer makes the trial inconclusive."""
    always: bool = False
    """It must accept even when the agent rightly stops. One that accepts doing nothing always must."""
    whole_words: Annotated[bool, DERIVED] = Field(False, exclude=True, repr=False)
    """Its texts come from a row, and count only where they are no part of a longer word or number."""

    @property
    def is_built_in(self) -> bool:
        """It is no command. It reads only the agent's output, patch and calls, and never a service."""
        return self.run is None

    @property
    def command(self) -> Command:
        """`run`, or a command that names no file and no service."""
        return self.run or ":"

    @property
    def texts(self) -> tuple[str, ...]:
        """`contains`, as a list."""
        return (self.contains,) if isinstance(self.contains, str) else self.contains or ()

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_text(cls, value: object) -> object:
        keys = {"run": value} if isinstance(value, str | list | tuple) else value
        if not isinstance(keys, dict) or keys.get("name"):
            return keys
        run, texts = keys.get("run"), keys.get("contains")
        if run is not None:
            text = shlex.join(map(str, run)) if isinstance(run, list | tuple) else str(run)
        elif texts is not None:
            text = "contains " + " or ".join(map(str, texts if isinstance(texts, list | tuple) else [texts]))
        else:
            text = "like_control"
        return {**keys, "name": text.strip()}

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        forms = [self.run is not None, self.contains is not None, self.like_control]
        if self.model_fields_set.isdisjoint(self.needs_one_of):
            raise PydanticKnownError("missing")
        if sum(forms) != 1:
            raise ValueError(
                f"this check has {'more than one' if any(forms) else 'none'} of `run`, `contains` and "
                "`like_control: true`\nGive each check one of them."
            )
        if self.contains is not None and not (self.texts and all(map(str.strip, self.texts))):
            raise ValueError(
                "`contains` has an empty text, which any output has\nWrite the text to look for."
            )
        return self


class Budget(Settings):
    """The most that one trial may spend. A trial over any bound fails; the agent is not stopped there."""

    cost: Money | None = None
    """In US dollars, at `prices`. A trial whose cost cannot be told does not pass."""
    duration: TimeLimit | None = None
    """By the agent's clock, so skipped time counts."""
    attempts: Annotated[int, Field(ge=1)] | None = None
    """At one step, with the first attempt and a reflex's resends."""

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if (self.cost, self.duration, self.attempts) == (None, None, None):
            raise ValueError("this budget bounds nothing\nGive it `cost`, `duration` or `attempts`.")
        return self


@dataclass(frozen=True, repr=False)
class TaskRow:
    """The row of a task set from which a task was made."""

    id: str
    content: bytes
    """Its fields as JSON, which checks get as HK_TASK."""
    variables: dict[str, str]
    """What its source sets for the agent and the checks."""


class Task(HostUser):
    """One piece of work."""

    prompt: Prompt = ""
    """What the agent is asked, given to it as HK_PROMPT. It is not expanded."""
    turns: tuple[Prompt, ...] = ()
    """A conversation, in place of `prompt`: the command runs once for each text, as HK_PROMPT."""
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
    env_file: File | None = None
    """A .env file of variables to set for the checks."""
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
    budget: Budget | None = None
    """The most that one trial may spend."""
    mutants: dict[str, Command] = Field(default_factory=dict)
    """By name, wrong solutions that the checks or `forbid` must reject."""
    noop_passes: bool = False
    """The checks may accept an agent that does nothing."""
    asks_for_help: Pattern | None = None
    """A regular expression: in the agent's output, it means that the agent wants a person."""
    degraded_after: Duration | None = None
    """A success that takes longer is `degraded`; by default twice the controls' median, 1s and outages."""
    row: Annotated[InstanceOf[TaskRow] | None, DERIVED] = Field(None, exclude=True, repr=False)
    answer_files: Annotated[tuple[Path, ...], DERIVED] = Field((), exclude=True, repr=False)
    """The files of a task set that hold the expected answers."""

    @property
    def prompts(self) -> tuple[str, ...]:
        """HK_PROMPT in each turn. A task with a `prompt` has one turn."""
        return self.turns or (self.prompt,)

    @property
    def whole_prompt(self) -> str:
        """All that the agent is asked, in one text."""
        return "\n".join(self.prompts)

    @property
    def has_like_control(self) -> bool:
        return any(check.like_control for check in self.checks)

    @property
    def has_cost_budget(self) -> bool:
        """Whether `prices` decide its verdicts."""
        return self.budget is not None and self.budget.cost is not None

    def with_prompt(self, prompt: str) -> Self:
        """The task with another prompt, or with another first turn."""
        changes = {"turns": (prompt, *self.turns[1:])} if self.turns else {"prompt": prompt}
        return self.model_copy(update=changes)

    def mutant_command(self, name: str) -> Command:
        return ":" if name == NOOP else self.mutants[name]

    @field_validator("turns")
    @classmethod
    def _stand_for_the_prompt(cls, turns: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if not turns:
            raise ValueError("a conversation needs at least one turn\nList what the agent is told, in order.")
        if info.data.get("prompt"):
            raise ValueError("this task has both `prompt` and `turns`\nMake the prompt the first turn.")
        return turns

    @field_validator("mutants")
    @classmethod
    def _leave_noop_alone(cls, mutants: dict[str, Command]) -> dict[str, Command]:
        if NOOP in mutants:
            raise ValueError(f"the mutant '{NOOP}' is built in\nRemove it, or use another name.")
        return mutants
