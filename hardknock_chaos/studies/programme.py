"""All the studies of a campaign, stage by stage, and what they add up to."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.recordings.shelf import Shelf
from hardknock_chaos.results import Caveat, Controls, Envelope
from hardknock_chaos.studies.controls import ControlStudy
from hardknock_chaos.studies.profile import ProfileStudy
from hardknock_chaos.studies.study import Order, Study, Subject
from hardknock_chaos.units import exact_duration


class Programme:
    def __init__(self, campaign: Campaign, shelf: Shelf | None = None) -> None:
        self._shelf = shelf or Shelf()
        self._campaign = campaign
        subjects = [Subject(agent, task) for agent in campaign.agents for task in campaign.tasks]
        self._controls = {
            subject: ControlStudy(subject, campaign.controls, second_chance=bool(campaign.profiles))
            for subject in subjects
        }
        self._profiles: list[ProfileStudy] = []
        self._laid_out = False
        self._skipped: list[Caveat] = []

    def stages(self) -> Iterator[Sequence[Study]]:
        """The studies of a stage run together. Each stage is laid out once the one before it has ended."""
        yield list(self._controls.values())
        for controls in self._controls.values():
            self._profiles += self._profiles_for(controls)
        self._laid_out = True
        yield [study for profile in self._profiles for study in profile.studies]

    def degraded_after(self, order: Order) -> float | None:
        declared = self._campaign.tasks[order.subject.task].degraded_after
        if declared is not None or order.purpose == "control":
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
        ladders = self._campaign.profiles[order.profile].ladders if order.profile else {}
        levels = []
        for name, level in order.levels.items():
            axis = ladders[name].axis
            levels.append(f"{axis.key}={exact_duration(level / 1000) if axis.is_duration else level}")
        return " ".join(filter(None, [self._name(order.subject), order.profile or order.purpose, *levels]))

    @property
    def is_complete(self) -> bool:
        studies: list[ControlStudy | ProfileStudy] = [*self._controls.values(), *self._profiles]
        return self._laid_out and all(study.is_complete for study in studies)

    def controls(self) -> list[Controls]:
        return [controls.summary() for controls in self._controls.values()]

    def envelopes(self) -> list[Envelope]:
        return [
            envelope
            for profile in self._profiles
            for envelope in profile.envelopes(self._control_ms(profile.subject))
        ]

    def caveats(self) -> list[Caveat]:
        found = list(self._skipped)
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
