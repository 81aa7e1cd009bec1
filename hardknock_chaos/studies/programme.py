"""All the studies of a campaign, stage by stage, and what they add up to."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import NOOP
from hardknock_chaos.recordings.shelf import Shelf
from hardknock_chaos.results import Caveat, Controls, Envelope, Mutant
from hardknock_chaos.studies.controls import ControlStudy
from hardknock_chaos.studies.mutants import MutantStudy
from hardknock_chaos.studies.profile import ProfileStudy
from hardknock_chaos.studies.study import Order, Study, Subject


class Programme:
    def __init__(self, campaign: Campaign, shelf: Shelf | None = None) -> None:
        self._shelf = shelf or Shelf()
        self._campaign = campaign
        subjects = [Subject(agent, task) for agent in campaign.agents for task in campaign.tasks]
        self._controls = {
            subject: ControlStudy(subject, campaign.controls, second_chance=bool(campaign.profiles))
            for subject in subjects
        }
        self._mutants: list[MutantStudy] = []
        self._profiles: list[ProfileStudy] = []
        self._laid_out = False
        self._skipped: list[Caveat] = []

    def stages(self) -> Iterator[Sequence[Study]]:
        """The studies of a stage run together. Each stage is laid out once the one before it has ended."""
        tasks = self._campaign.tasks
        yield self._test_the_tests({name: list(task.all_mutants) for name, task in tasks.items()}, 0)
        self._controls = self._of_sound_tasks()
        yield list(self._controls.values())
        tried = {subject.task for subject, controls in self._controls.items() if controls.trials}
        again = {name: [NOOP] for name, task in tasks.items() if name in tried and NOOP in task.all_mutants}
        yield self._test_the_tests(again, 1)
        for controls in self._of_sound_tasks().values():
            self._profiles += self._profiles_for(controls)
        self._laid_out = True
        yield [study for profile in self._profiles for study in profile.studies]

    def _test_the_tests(self, mutants: dict[str, list[str]], repeat: int) -> list[MutantStudy]:
        agent = next(iter(self._campaign.agents))
        studies = [MutantStudy(Subject(agent, task), names, repeat) for task, names in mutants.items()]
        self._mutants += studies
        return studies

    def _of_sound_tasks(self) -> dict[Subject, ControlStudy]:
        stopped = {study.task for study in self._mutants if not study.is_clear}
        return {subject: study for subject, study in self._controls.items() if subject.task not in stopped}

    def mutants(self) -> list[Mutant]:
        return [mutant for study in self._mutants for mutant in study.mutants()]

    def degraded_after(self, order: Order) -> float | None:
        declared = self._campaign.tasks[order.subject.task].degraded_after
        if declared is not None or order.purpose in ("control", "mutant"):
            return declared
        # Live controls only overstate how long a replay may take. Replayed ones would make a live model slow.
        subject, services = order.subject, self._campaign.services
        replayed = self._shelf.tapes(subject.agent, subject.task, for_control=True)
        if any(services[name].replay == "prefix" for name in replayed):
            return None
        return self._controls[subject].degraded_after

    def _control_ms(self, subject: Subject) -> float | None:
        """What a slowdown is measured against: controls that got their replies as the later trials did."""
        goes_live = any(service.replay == "prefix" for service in self._campaign.services.values())
        if goes_live or self._shelf.lacking(subject.agent, subject.task, for_control=True):
            return None
        return self._controls[subject].summary().duration_ms

    def _name(self, subject: Subject) -> str:
        """What to call it, leaving out what the campaign has only one of."""
        agent = [subject.agent] * (len(self._campaign.agents) > 1)
        return " / ".join(agent + [subject.task] * (len(self._campaign.tasks) > 1))

    def label(self, order: Order) -> str:
        if order.mutant:
            return f"{order.subject.task} " * (len(self._campaign.tasks) > 1) + f"mutant {order.mutant}"
        ladders = self._campaign.profiles[order.profile].ladders if order.profile else {}
        levels = [
            f"{ladders[name].axis.key}={ladders[name].axis.text(level)}"
            for name, level in order.levels.items()
        ]
        return " ".join(filter(None, [self._name(order.subject), order.profile or order.purpose, *levels]))

    @property
    def is_complete(self) -> bool:
        stages = (self._mutants, self._controls.values(), self._profiles)
        return self._laid_out and all(study.is_complete for stage in stages for study in stage)

    def controls(self) -> list[Controls]:
        return [controls.summary() for controls in self._controls.values()]

    def envelopes(self) -> list[Envelope]:
        return [
            envelope
            for profile in self._profiles
            for envelope in profile.envelopes(self._control_ms(profile.subject))
        ]

    def caveats(self) -> list[Caveat]:
        found = [*(caveat for study in self._mutants for caveat in study.caveats()), *self._skipped]
        found += [
            Caveat(
                text=f"The task '{name}' has no checks, so it is graded on the agent's exit code alone.",
                fix="An agent can exit 0 with wrong work: add `checks`.",
            )
            for name, task in self._campaign.tasks.items()
            if not task.checks
        ]
        for profile in self._profiles:
            found += [self._about(profile.subject, caveat) for caveat in profile.caveats()]
        for controls in self._controls.values():
            if not self._campaign.profiles and controls.summary().judged == 0 and (unfit := controls.unfit()):
                found.append(self._about(controls.subject, unfit))
        return found

    def _about(self, subject: Subject, caveat: Caveat, lead: str = "") -> Caveat:
        text = f"{lead}{caveat.text}"
        text = f"{name}: {text}" if (name := self._name(subject)) else text[0].upper() + text[1:]
        return caveat.model_copy(update={"text": text})

    def _profiles_for(self, controls: ControlStudy) -> Iterator[ProfileStudy]:
        subject = controls.subject
        if not controls.is_complete:
            return
        if self._campaign.profiles and (unfit := controls.unfit()):
            if lacking := self._shelf.lacking(subject.agent, subject.task, for_control=False):
                text = f"{unfit.text} No control passed, so there is no recording of {', '.join(lacking)}."
                unfit = unfit.model_copy(update={"text": text})
            self._skipped.append(self._about(subject, unfit, "every profile was skipped, because "))
            return
        for name, profile in self._campaign.profiles.items():
            if unused := controls.unused(profile.faults):
                caveat = Caveat(
                    text=f"the profile {name} was skipped, because no control used {', '.join(unused)}.",
                    fix="The agent must reach it through its HK_ variable, or no fault can strike.",
                    unsound=True,
                )
                self._skipped.append(self._about(subject, caveat))
            else:
                yield ProfileStudy(self._campaign, subject, name)
