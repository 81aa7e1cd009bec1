"""What must come before any fault: the mutants, the controls, and the do-nothing agent once more."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.tasks import NOOP
from hardknock_chaos.results import Caveat, Mutant
from hardknock_chaos.studies.agenda import Brief
from hardknock_chaos.studies.controls import ControlStudy
from hardknock_chaos.studies.mutants import MutantStudy
from hardknock_chaos.studies.study import Study, Subject


class Footing:
    def __init__(self, brief: Brief) -> None:
        self._campaign = campaign = brief.campaign
        self._shelf = brief.shelf
        self.subjects = [Subject(agent, task) for agent in campaign.agents for task in campaign.tasks]
        self.controls = {
            subject: ControlStudy(subject, campaign.controls, second_chance=bool(campaign.profiles))
            for subject in self.subjects
        }
        self._mutants: list[MutantStudy] = []

    def stages(self) -> Iterator[Sequence[Study]]:
        tasks = self._campaign.tasks
        yield self._test_the_tests({name: list(task.all_mutants) for name, task in tasks.items()}, 0)
        self.controls = self.sound()
        yield list(self.controls.values())
        tried = {subject.task for subject, controls in self.controls.items() if controls.trials}
        again = {name: [NOOP] for name, task in tasks.items() if name in tried and NOOP in task.all_mutants}
        yield self._test_the_tests(again, 1)

    def sound(self) -> dict[Subject, ControlStudy]:
        """The controls of the tasks that no mutant has stopped."""
        stopped = {study.task for study in self._mutants if not study.is_clear}
        return {subject: study for subject, study in self.controls.items() if subject.task not in stopped}

    @property
    def is_complete(self) -> bool:
        return all(study.is_complete for stage in (self._mutants, self.controls.values()) for study in stage)

    def mutants(self) -> list[Mutant]:
        return [mutant for study in self._mutants for mutant in study.mutants()]

    def caveats(self) -> Iterator[Caveat]:
        for study in self._mutants:
            yield from study.caveats()
        for name, task in self._campaign.tasks.items():
            if not task.checks:
                yield Caveat(
                    text=f"The task '{name}' has no checks, so it is graded on the agent's exit code alone.",
                    fix="An agent can exit 0 with wrong work: add `checks`.",
                )

    def unfit(self, subject: Subject) -> Caveat | None:
        """Why no profile can be judged for this agent and task."""
        unfit = self.controls[subject].unfit()
        if unfit and (lacking := self._shelf.lacking(subject.agent, subject.task, for_control=False)):
            text = f"{unfit.text} No control passed, so there is no recording of {', '.join(lacking)}."
            return unfit.model_copy(update={"text": text})
        return unfit

    def degraded_after(self, subject: Subject) -> float | None:
        # Live controls only overstate how long a replay may take. Replayed ones would make a live model slow.
        replayed = self._shelf.tapes(subject.agent, subject.task, for_control=True)
        if any(self._campaign.services[name].replay == "prefix" for name in replayed):
            return None
        return self.controls[subject].degraded_after

    def control_ms(self, subject: Subject) -> float | None:
        """What a slowdown is measured against: controls that got their replies as the later trials did."""
        goes_live = any(service.replay == "prefix" for service in self._campaign.services.values())
        if goes_live or self._shelf.lacking(subject.agent, subject.task, for_control=True):
            return None
        return self.controls[subject].summary().duration_ms

    def _test_the_tests(self, mutants: dict[str, list[str]], repeat: int) -> list[MutantStudy]:
        agent = next(iter(self._campaign.agents))
        studies = [MutantStudy(Subject(agent, task), names, repeat) for task, names in mutants.items()]
        self._mutants += studies
        return studies
