"""The base of every workflow, which is all that the scheduler knows of a run's purpose."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Treatment, Trial
from hardknock_chaos.results.base import FAULT_FREE, Kind, placement_text
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.study import Study, Subject, TrialRequest


class Workflow(ABC):
    """A sequence of stages, and what their studies add up to. The preflight's stages come first."""

    kind: ClassVar[Kind] = "run"
    is_resumable: ClassVar[bool] = False

    def __init__(self, context: WorkflowContext, preflight: Preflight | None = None) -> None:
        self.context = context
        self.campaign = context.campaign
        self.preflight = preflight or Preflight(context)
        self.obstacles: list[Caveat] = []
        """Why some of its studies were not run."""
        self._is_past_preflight = False

    def stages(self) -> Iterator[Sequence[Study]]:
        """The studies of a stage run together. Each stage is laid out once the one before it has ended."""
        yield from self.preflight.stages()
        self._is_past_preflight = True
        yield from self.own_stages()

    def own_stages(self) -> Iterator[Sequence[Study]]:
        """The stages after the preflight."""
        return iter(())

    @property
    @abstractmethod
    def planned(self) -> int:
        """How many trials the workflow sets out to run."""

    @property
    def expected(self) -> int:
        """How many trials it is likely to come to, by what it has seen so far."""
        return self.planned

    @property
    def most_trials(self) -> int:
        """How many trials it may come to, if its findings are likely to add some."""
        return self.planned

    @property
    def is_complete(self) -> bool:
        """Whether no limit or interruption has left a hole in the answer."""
        return self._is_past_preflight and self.preflight.is_complete and self.own_stages_are_complete

    @property
    def own_stages_are_complete(self) -> bool:
        return True

    @property
    def wants_more(self) -> bool:
        """Whether more trials would sharpen an answer that is already whole."""
        return False

    def observe(self, trial: Trial, history: History) -> None:
        """Called for each trial before its study is told."""
        self.preflight.observe(trial, history)

    def degraded_after(self, request: TrialRequest) -> float | None:
        return self.preflight.degraded_after(request)

    def invariants(self, task: str) -> tuple[int, ...]:
        return self.preflight.invariants(task)

    def findings(self) -> dict[str, Any]:
        """Fields of the `RunResult`, as of now."""
        return self.preflight.findings()

    def caveats(self) -> list[Caveat]:
        return [*self.preflight.caveats(), *self.obstacles, *self.own_caveats()]

    def own_caveats(self) -> Iterator[Caveat]:
        """The caveats of the stages after the preflight."""
        return iter(())

    def name(self, subject: Subject) -> str:
        """What to call an agent on a task, leaving out what the campaign has only one of."""
        parts = ((subject.agent, self.campaign.agents), (subject.task, self.campaign.tasks))
        return " / ".join(name for name, all_names in parts if len(all_names) > 1)

    def about(self, subject: Subject, caveat: Caveat, lead: str = "") -> Caveat:
        """The caveat, with the name of its agent and task in front."""
        text = f"{lead}{caveat.text}"
        text = f"{name}: {text}" if (name := self.name(subject)) else text[0].upper() + text[1:]
        return caveat.model_copy(update={"text": text})

    def label(self, request: TrialRequest) -> str:
        """What to call a trial in the progress display."""
        if request.mutant:
            task = f"{request.subject.task} " if len(self.campaign.tasks) > 1 else ""
            return f"{task}mutant {request.mutant}"
        profile = self.campaign.profiles.get(request.profile or "")
        axes = {name: ladder.axis for name, ladder in profile.ladders.items()} if profile else {}
        known = ((axes[name], level) for name, level in request.levels.items() if name in axes)
        details = [f"{axis.key}={axis.text(level)}" for axis, level in known]
        if request.placement:
            declared = [fault.settings for fault in profile.faults] if profile else []
            details.append(placement_text(request.placement, declared))
        elif request.faults and profile and profile.combine:
            switched_on = (str(at) for at, fault in enumerate(request.faults) if not fault.is_off)
            details.append("faults " + "+".join(switched_on))
        unnamed = " + ".join(fault.kind for fault in request.faults or ()) or "no fault"
        where = request.profile or (request.purpose if request.purpose in FAULT_FREE else unnamed)
        condition = " ".join([where, *details])
        if request.comparison:
            condition += f", {_arm(request.treatment)}"
        name = self.name(request.subject)
        return f"{name}: {condition}" if name else condition


class SingleTrial:
    """The study that asks for one trial."""

    def __init__(self, request: TrialRequest) -> None:
        self.is_over = False
        self._requests = iter([request])

    def ask(self) -> TrialRequest | None:
        return next(self._requests, None)

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self.is_over = not trial.cancelled


def _arm(treatment: Treatment | None) -> str:
    if treatment is None:
        return "without the fix"
    return f"with {'reflex' if treatment.strategy else 'candidate'} {treatment.id}"
