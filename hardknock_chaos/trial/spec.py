"""The input and the output of a trial."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path

from hardknock_chaos.campaign.commands.needs import files_of, hidden_from
from hardknock_chaos.campaign.commands.scripts import file_names_in
from hardknock_chaos.campaign.model.campaign import Agent, Campaign, CandidateSpec
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.campaign.model.variables import in_place_of_the_shell
from hardknock_chaos.common import seeds
from hardknock_chaos.dojo.objects import blob_id
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.worktrees.patch_text import applied, name_in, sections_of
from hardknock_chaos.dojo.worktrees.worktree import Layout
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.drift import Drift
from hardknock_chaos.faults.kill_agent import KillAgent
from hardknock_chaos.recordings.results import Reference
from hardknock_chaos.redaction.redactor import REDACTED
from hardknock_chaos.results import Trial
from hardknock_chaos.results.base import FAULT_FREE
from hardknock_chaos.studies.study import TrialRequest
from hardknock_chaos.verdicts.routine import Routine


def kept_worktree(trial: str) -> Path:
    """Where a kept worktree is copied to. It is outside the evidence, since nothing in it is redacted."""
    return cache_root() / "kept" / trial


def layout_of(task: Task, campaign: Campaign, candidate: CandidateSpec | None = None) -> Layout:
    patch = candidate.patch.read_bytes() if candidate and candidate.patch else None
    return Layout(hidden_from(task, campaign), task.outputs, patch)


@dataclass(frozen=True)
class TrialSpec:
    """The plain data that, together with the campaign, defines one trial."""

    id: str
    request: TrialRequest
    run_seed: int
    degraded_after: float | None = None
    contract: str | None = None
    keep_worktree: bool = False
    launch: int | None = None
    invariants: tuple[int, ...] = ()
    """The positions of the checks that accept doing nothing, and so must accept a stop."""
    needed: frozenset[str] = frozenset()
    """The services that the controls called."""
    routine: Routine = field(default_factory=Routine)
    worked_on: frozenset[str] | None = None
    """The paths that the controls changed, if any has succeeded."""
    finished: frozenset[str] = frozenset()
    """Git's blob ids of the files as those controls left them."""
    steady: frozenset[str] = frozenset()
    """The paths that two or more controls, and all of them, left with the same content."""
    control_patches: tuple[bytes, ...] = ()
    """A few of their stored patches, each different and perhaps abridged."""
    reference: Reference | None = None
    """What `like_control` compares it with."""

    @property
    def makes_reference(self) -> bool:
        """It has no fault, and there is no stable result yet. So `like_control` does not judge it."""
        return self.request.purpose in FAULT_FREE and not (self.reference and self.reference.stable)

    @property
    def seed(self) -> int:
        """The seed leaves out the agent, so that every agent meets the same schedules."""
        request = self.request
        seed = seeds.derive(
            self.run_seed,
            request.drawn or request.subject.task,
            request.profile,
            request.levels,
            request.repeat,
        )
        return seeds.derive(seed, request.placement) if request.placement else seed

    def candidate(self, campaign: Campaign) -> CandidateSpec:
        treatment = self.request.treatment
        return campaign.candidates[treatment.id] if treatment and not treatment.strategy else CandidateSpec()

    def layout(self, campaign: Campaign) -> Layout:
        return layout_of(self.task(campaign), campaign, self.candidate(campaign))

    def task(self, campaign: Campaign) -> Task:
        task, prompt = campaign.tasks[self.request.subject.task], self.candidate(campaign).prompt
        return task if prompt is None else task.with_prompt(prompt)

    def agent(self, campaign: Campaign) -> Agent:
        agent, task = campaign.agents[self.request.subject.agent], self.task(campaign)
        if self.request.mutant is None:
            candidate = self.candidate(campaign)
            changes: dict[str, object] = {"env": agent.env | candidate.env}
            if candidate.command:
                own = files_of(Agent(command=candidate.command), campaign)
                changes |= {"command": candidate.command, "files": (*files_of(agent, campaign), *own)}
            agent = agent.model_copy(update=changes)
            if any(isinstance(fault, KillAgent) for fault in self.faults(campaign)):
                part, command = ("start", agent.start) if agent.start else ("command", agent.command)
                return agent.model_copy(update={part: in_place_of_the_shell(command)})
            return agent
        mutant = Agent(command=task.mutant_command(self.request.mutant))
        files = (*files_of(mutant, campaign), *(task.files or ()))
        return agent.model_copy(update={"command": mutant.command, "start": None, "files": files})

    def expects_stop(self, campaign: Campaign) -> bool:
        profile = campaign.profiles.get(self.request.profile or "")
        return profile is not None and profile.expect == "stop"

    def faults(self, campaign: Campaign) -> tuple[Fault, ...]:
        profile = self.request.profile
        if self.request.faults is not None:
            return self.request.faults
        return () if profile is None else campaign.profiles[profile].faults_at(self.request.levels)

    def is_finished(self, path: str, content: bytes, original: Callable[[str], str]) -> bool:
        """Whether a control that succeeded left a file with just this content.

        A redacted file has no stored blob id, so it is made again from its `original` text and its patch."""
        blob = blob_id(BytesIO(content), len(content))
        redacted = (each for name, each in self._without_blob_id if f"/{name}".endswith(f"/{path}"))
        ends = filter(None, (applied(each, original(path).encode()) for each in redacted))
        patterns = (b".+".join(map(re.escape, each.split(REDACTED.encode()))) for each in ends)
        return bool(content) and (
            blob in self.finished or any(re.fullmatch(each, content) for each in patterns)
        )

    @cached_property
    def _without_blob_id(self) -> list[tuple[str, bytes]]:
        sections = (each for patch in self.control_patches for each in sections_of(patch))
        return [(name_in(each), each) for each in sections if b"\nindex " not in each]

    def drifted(self, campaign: Campaign, paths: Iterable[str]) -> set[str]:
        """The paths that a drift's command names. The drift may have changed them, and not the agent."""
        commands = [fault.run for fault in self.faults(campaign) if isinstance(fault, Drift)]
        words = {word for each in commands for word in file_names_in(each)}
        return {path for path in paths if Path(path).name in words}


@dataclass(frozen=True)
class Outcome:
    """The record of a finished trial, with its artifacts."""

    trial: Trial
    artifacts: Artifacts
    changed_file: str | None = None
    """A sentence that names a changed file of the campaign. Later trials would test another campaign."""
