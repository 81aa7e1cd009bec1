"""The studies of one profile for one agent and task."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.results import Caveat, Envelope, Trial
from hardknock_chaos.studies.conditions import lines_of
from hardknock_chaos.studies.shortfalls import shortfalls
from hardknock_chaos.studies.study import Study, Subject
from hardknock_chaos.studies.sweep import Sweep
from hardknock_chaos.verdicts.findings.not_exercised import cause_in


class ProfileStudy:
    def __init__(self, campaign: Campaign, subject: Subject, name: str) -> None:
        self.subject = subject
        self._name = name
        self._profile = campaign.profiles[name]
        self._basis = campaign.basis
        repeats = self._profile.repeats or campaign.repeats
        self._sweeps = [
            Sweep(line, repeats, campaign.target) for line in lines_of(subject, name, self._profile)
        ]

    @property
    def studies(self) -> Sequence[Study]:
        return self._sweeps

    @property
    def is_complete(self) -> bool:
        return all(sweep.is_complete for sweep in self._sweeps)

    def envelopes(self, control_ms: float | None) -> list[Envelope]:
        exercised = not self._never_fired()
        return [sweep.envelope(self._basis, control_ms, exercised=exercised) for sweep in self._sweeps]

    def caveats(self) -> Iterator[Caveat]:
        trials = self._ended_trials()
        if not trials:
            return
        failed = any(trial.verdict == "fail" for trial in trials)
        example = next((trial for trial in trials if not trial.succeeded), trials[0])
        look = f"See what the agent did with: hardknock-chaos show {example.id}"
        said = " ".join(trial.explanations.get("not_exercised", "") for trial in trials)
        for index in (silent := self._never_fired()):
            fault = self._profile.faults[index]
            was_drawn = not any("not_exercised" in trial.findings for trial in trials)
            why = "no draw of its probability hit" if was_drawn else cause_in(said, fault)
            text = f"in the profile {self._name}, {fault.kind} never fired: {why}."
            yield Caveat(text=text, fix=look, unsound=not failed)
        if not silent and not any(trial.judged for trial in trials):
            text = f"no trial of the profile {self._name} could be judged. {example.reason}"
            yield Caveat(text=text, fix=look, unsound=True)
        if not silent:
            for sweep in self._sweeps:
                yield from shortfalls(sweep.line, sweep.held)

    def _ended_trials(self) -> list[Trial]:
        trials = (trial for sweep in self._sweeps for trial in sweep.trials)
        return [trial for trial in trials if not trial.cancelled and trial.verdict != "error"]

    def _never_fired(self) -> list[int]:
        """The faults that were on in some trial and fired in none."""
        on, fired = set(), set()
        for trial in self._ended_trials():
            on |= {
                index for index, fault in enumerate(self._profile.faults_at(trial.levels)) if not fault.is_off
            }
            fired |= {index for index, hits in enumerate(trial.fired) if hits}
        return sorted(on - fired)
