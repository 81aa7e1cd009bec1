"""The top level of a campaign, with its workspace, agents, candidates, prices and limits."""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, InstanceOf, field_validator, model_validator

from hardknock_chaos.campaign.mcp_config.uses import AgentFile
from hardknock_chaos.campaign.model.fields import (
    DERIVED,
    ExistingPath,
    File,
    Folder,
    InnerPath,
    Money,
    Prompt,
    TimeLimit,
    VariableName,
)
from hardknock_chaos.campaign.model.filling import filled_prompt, filled_script, filled_task
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.prices import LiveModels, Price
from hardknock_chaos.campaign.model.profiles import MAX_REPEATS, Profile, Repeats
from hardknock_chaos.campaign.model.services import Service, basis_of
from hardknock_chaos.campaign.model.task_set import WHOLE_SET, TaskSet
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.campaign.yaml.nodes import Node
from hardknock_chaos.common.settings import Command, Count, Positive, Settings, Share
from hardknock_chaos.protocols.recognise import model_protocols
from hardknock_chaos.results import Basis

FORMAT_VERSION = 1


class Workspace(Settings):
    """The files that every trial starts from."""

    path: Folder | None = None
    """A git repository or a plain folder. With none, trials start in an empty folder."""
    ref: str | None = None
    """The commit to start from. With none: the files as they are now, without the ignored ones."""
    cwd: InnerPath = "."
    """The folder in the snapshot to work in."""
    setup: Command | None = None
    """Prepares each worktree once, with the host's environment."""
    keep: tuple[str, ...] = ()
    """The ignored paths that `setup` makes. They are put back if an agent changes them."""
    tools: tuple[InnerPath, ...] = ()
    """Folders of installed tools, such as .venv and node_modules, that every worktree gets as they are."""
    own_repository: bool = False
    """Make .git a folder in the worktree, for agents that cannot commit in a linked worktree."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_what_it_names(self) -> Self:
        if self.ref is not None and self.path is None:
            raise ValueError("`ref` names a commit, but of no repository\nAdd `path`.")
        if self.tools and self.path is None:
            raise ValueError("`tools` names folders, but of no workspace\nAdd `path`.")
        return self

    @field_validator("tools")
    @classmethod
    def _name_folders(cls, tools: tuple[str, ...]) -> tuple[str, ...]:
        for tool in tools:
            if not Path(tool).name.strip("*") or "**" in tool:
                raise ValueError(
                    f"'{tool}' could take in your own code\n"
                    "Name each folder, like .venv, node_modules or packages/*/node_modules."
                )
        return tools

    @property
    def dependencies(self) -> tuple[str, ...]:
        """The paths that are never an agent's work, and are put back if it changes them."""
        return (*self.keep, *self.tools)


class Agent(HostUser):
    """The program under test."""

    command: Command
    """Runs the agent once, in the worktree."""
    start: Command | None = None
    """For an agent that is a server: starts it on HK_PORT, and `command` drives it at HK_AGENT_URL."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set."""
    pass_env: tuple[VariableName, ...] = ()
    """Variables to pass on from the host."""
    env_file: File | None = None
    """A .env file of variables to set. The agent also finds it in its worktree."""
    mcp_config: File | tuple[File, ...] = ()
    """An MCP client's configuration file, or several. Each server in it becomes a service."""
    mcp_files: Annotated[tuple[InstanceOf[AgentFile], ...], DERIVED] = Field((), exclude=True, repr=False)
    files: tuple[ExistingPath, ...] | None = None
    """What it needs; by default what its commands name as $HK_CAMPAIGN_DIR/PATH."""
    version: Command | None = None
    """Prints its version, which is recorded."""
    home_files: dict[InnerPath, str] = Field(default_factory=dict)
    """Files to write first: the text of each, by its path under the agent's home."""
    timeout: TimeLimit = 600.0
    """After this long the agent is killed, and the trial fails. The default grows by what faults impose."""


class CandidateSpec(Settings):
    """A fix of your own: what differs from the campaign as it is. It is tested for every agent and task."""

    hypothesis: str | None = None
    """Why you expect it to help. It is recorded and reported."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set for the agent, over its own."""
    prompt: Prompt | None = None
    """In place of the task's, or of the first of its `turns`."""
    patch: ExistingPath | None = None
    """A file with a diff, applied to the workspace before the agent starts."""
    command: Command | None = None
    """In place of the agent's."""

    @field_validator("patch", mode="before")
    @classmethod
    def _names_a_file(cls, patch: object) -> object:
        if isinstance(patch, str) and "\n" in patch.strip():
            raise ValueError("it takes the name of a file, not a diff\nSave it with `git diff > fix.patch`.")
        return patch

    @model_validator(mode="after")
    def _patch_is_no_folder(self) -> Self:
        if self.patch and not self.patch.is_file():
            raise ValueError(f"{self.patch} is not a file\nName a diff, made with `git diff > fix.patch`.")
        return self


class Limits(Settings):
    """Hard bounds on a run."""

    trials: Positive = 500
    """No further trial starts after this many."""
    duration: TimeLimit = 3600.0
    """After this long no trial starts, and those running are cancelled."""
    cost: Annotated[Money, Field(gt=0)] | None = None
    """Once model calls have cost this much, no trial starts, and those running are cancelled."""
    concurrency: Positive = 4
    """How many trials run at once."""
    reflexes: Positive | None = None
    """`verify_reflexes` tests at most this many, those for the worst failures first."""


class Campaign(Settings):
    """The top level of a campaign: which agents do which tasks under which faults."""

    file: Annotated[Path, DERIVED]
    """The absolute path that it was read from."""
    source: Annotated[str | None, DERIVED] = None
    """The text of a campaign that was given as a mapping. Its `file` is then only a name."""
    typed: Annotated[InstanceOf[Node] | None, DERIVED] = Field(None, exclude=True, repr=False)
    """The file's values as they were typed. They may hold secrets."""
    live: Annotated[LiveModels | None, DERIVED] = None
    """Set by `scan --live`, for that run alone."""
    version: int = FORMAT_VERSION
    """The version of the file's format."""
    name: Annotated[str, Field(min_length=1)]
    """What reports call it; by default the file's stem."""
    seed: Annotated[int, Field(ge=0, le=2**63 - 1)] | None = None
    """The root of every random draw. With none, one is drawn and recorded."""
    workspace: Workspace = Field(default_factory=Workspace)
    """The files that every trial starts from."""
    agents: dict[str, Agent]
    """The programs under test, by name. `agent` is short for one of that name."""
    tasks: dict[str, Task]
    """What they are asked to do, by name. `task` is short for one of that name."""
    task_set: Annotated[InstanceOf[TaskSet] | None, DERIVED] = Field(None, exclude=True, repr=False)
    """The rows of a `task_set`. `tasks` then has only their template, named `*`."""
    picked_tasks: Annotated[tuple[str, ...], DERIVED] = Field((), exclude=True)
    """The tasks that `--task` chose. The others are gone from `tasks` or `task_set`."""
    services: dict[str, Service] = Field(default_factory=dict)
    """What the agents depend on, by name."""
    profiles: dict[str, Profile] = Field(default_factory=dict)
    """The sets of faults to inject, by name."""
    controls: Annotated[Count, Field(le=MAX_REPEATS)] = 3
    """Fault-free trials per agent and task, run first."""
    repeats: Repeats = 3
    """Trials per level of a sweep, or per profile with no ladder."""
    target: Annotated[Share, Field(gt=0)] = 0.8
    """The success rate that counts as holding."""
    confidence: Annotated[Share, Field(gt=0, lt=1)] = 0.95
    """The confidence with which a search or a `require` is certified."""
    verify_reflexes: bool = False
    """Test the proposed reflexes in the same run."""
    candidates: dict[str, CandidateSpec] = Field(default_factory=dict)
    """Your own fixes to test, by name."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model: its name, or a glob."""
    isolation: Literal["worktree", "sandbox"] = "worktree"
    """With `sandbox`, agents and checks run under bubblewrap."""
    clock: Literal["real", "skip"] = "real"
    """With `skip`, a trial's clock jumps over the time in which all its processes only wait."""
    limits: Limits = Field(default_factory=Limits)
    """Hard bounds on a run."""

    @field_validator("version")
    @classmethod
    def _is_readable(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(
                f"format {version} is not supported by this version\n"
                f"Write `version: {FORMAT_VERSION}`, or upgrade hardknock-chaos."
            )
        return version

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def host_users(self) -> list[HostUser]:
        return [*self.agents.values(), *self.tasks.values(), *self.services.values()]

    @property
    def may_go_live(self) -> bool:
        """Whether a trial that begins as a replay may end with a real service."""
        return self.live is not None or any(service.replay == "prefix" for service in self.services.values())

    @property
    def mcp_files(self) -> list[AgentFile]:
        return [file for agent in self.agents.values() for file in agent.mcp_files]

    @property
    def basis(self) -> Basis:
        """Where the model's replies come from."""
        services = self.services.values()
        replays_a_model = any(each.replay and each.protocol in model_protocols() for each in services)
        if any(service.script for service in services) and not replays_a_model:
            return "scripted"
        return "prefix" if self.live else basis_of(services)

    @property
    def is_sealed(self) -> bool:
        """Whether the agent is kept from everything outside its trial."""
        return any(service.replay == "strict" for service in self.services.values())

    @property
    def is_all_replayed(self) -> bool:
        """Whether every trial has the same task and gets the same replies, so that trials hardly vary."""
        return {each.replay for each in self.services.values()} == {"strict"} and not self.task_set

    def for_task(self, id: str) -> Self:
        """The campaign that a trial of this row of the task set runs. Its one task is still named `*`."""
        assert self.task_set is not None
        if done := self.tasks[WHOLE_SET].row:  # A row's text is never filled in again.
            assert done.id == id
            return self
        row = self.task_set.row(id)
        fields = json.loads(row.content)
        task = filled_task(self.tasks[WHOLE_SET], fields).model_copy(update={"row": row})
        services = {
            name: each.model_copy(update={"script": filled_script(each.script, fields)})
            for name, each in self.services.items()
        }
        candidates = {
            name: each.model_copy(update={"prompt": each.prompt and filled_prompt(each.prompt, fields)})
            for name, each in self.candidates.items()
        }
        changes = {"tasks": {WHOLE_SET: task}, "services": services, "candidates": candidates}
        return self.model_copy(update=changes)

    def first_lacking(
        self, agent: str, task: str, faults: Iterable[Mapping[str, Any]], profile: str | None = None
    ) -> str | None:
        """The first of these parts that the campaign does not have, in words."""
        wanted: list[tuple[str, str | None, Collection[str]]] = [
            ("agent", agent, self.agents),
            ("task", task, self.tasks),
            ("profile", profile, self.profiles),
            *(("service", fault.get("service"), self.services) for fault in faults),
        ]
        lacking = (f"the {noun} '{name}'" for noun, name, known in wanted if name and name not in known)
        return next(lacking, None)

    @property
    def concurrency(self) -> int:
        """How many trials may run at once. They take turns at a service that is reset between them."""
        return 1 if any(service.reset for service in self.services.values()) else self.limits.concurrency
