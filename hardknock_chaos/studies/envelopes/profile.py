"""The studies of one profile for one agent and task."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common.units import counted, exact_duration
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Caveat, Envelope, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import Rung
from hardknock_chaos.studies.envelopes.combine import CombineStudy
from hardknock_chaos.studies.envelopes.line import Line, LineStudy, lines_of
from hardknock_chaos.studies.envelopes.search_study import SearchStudy
from hardknock_chaos.studies.envelopes.sweep import Sweep
from hardknock_chaos.studies.sample import are_beyond_the_recording, result_of, unjudged_caveat
from hardknock_chaos.studies.search.audit import UNCLEAR_TO_GIVE_UP_A_LEVEL
from hardknock_chaos.studies.study import Subject
from hardknock_chaos.verdicts.findings.not_exercised import why_never_fired


def study_of(line: Line, context: WorkflowContext) -> LineStudy:
    return SearchStudy(line, context) if line.profile.is_searched else Sweep(line, context)


class ProfileStudy:
    """A holder of the studies that a workflow runs for one profile, which adds up what they find."""

    def __init__(self, context: WorkflowContext, subject: Subject, name: str, profile: Profile) -> None:
        self.subject = subject
        self.name = name
        self._profile = profile
        self._campaign = context.campaign
        self._basis = context.campaign.basis
        self.lines = [study_of(line, context) for line in lines_of(subject, name, profile)]
        self.combining = CombineStudy(subject, name, profile, context) if profile.combine else None

    @property
    def has_all_repeats(self) -> bool:
        return all(line.is_complete for line in self.lines)

    @property
    def is_complete(self) -> bool:
        return self.has_all_repeats and (not self.combining or self.combining.is_over)

    @property
    def is_exercised(self) -> bool:
        return is_exercised(self._profile, (trial for line in self.lines for trial in line.trials))

    def envelopes(self, control_ms: float | None) -> list[Envelope]:
        exercised = self.is_exercised
        return [line.envelope(self._basis, control_ms, exercised=exercised) for line in self.lines]

    def caveats(self) -> list[Caveat]:
        found = list(self._weak_trials())
        if self.combining and (lack := self.combining.lack_of_answer):
            found.append(Caveat(code="no_interaction", text=f"in the profile {self.name}, {lack}"))
        if not any(each.unsound for each in found):
            found += filter(None, [self._hidden_failures() or self._unexplained_failures()])
        if any(isinstance(line, SearchStudy) and line.is_over and not line.is_settled for line in self.lines):
            text = f"the search of {self.name} stopped short: too little of limits.trials was left to go on."
            fix = "Raise that limit to certify more. `run --resume` keeps the trials so far."
            found.append(Caveat(text=text, fix=fix, code="search_starved"))
        return [*found, *self._assumptions()]

    def _assumptions(self) -> Iterator[Caveat]:
        profile = self._profile
        if not profile.is_searched or profile.is_ordered or profile.require == "all":
            return
        if (key := profile.ladders[profile.axis or ""].axis.key) != "at":  # Its headline says so.
            yield Caveat(
                code="ladder_not_ordered",
                text=f"the search of {self.name} takes each level of `{key}` to be no easier than the one "
                "before, which may not be so.",
                fix="Add `require: all` to certify each level on its own.",
            )

    def _hidden_failures(self) -> Caveat | None:
        """A caveat if unjudged trials leave a level under the first break unknown."""
        hiding: list[Trial] = []
        for study, envelope in zip(self.lines, self.envelopes(None), strict=True):
            trials = (trial for rung in _unknown_rungs(envelope) for trial in study.trials_at(rung))
            own = [trial for trial in trials if result_of(trial) == "unjudged"]
            # A certified search leaves a gap for other reasons too.
            if not envelope.certified or len(own) >= UNCLEAR_TO_GIVE_UP_A_LEVEL:
                hiding += own
        if not hiding:
            return None
        if are_beyond_the_recording(hiding, self._campaign):
            what = f"the profile {self.name} is unknown where the recording cannot settle"
            caveat = unjudged_caveat(f"{what} {counted(len(hiding), 'trial')}.", hiding[0])
            return caveat.model_copy(update={"code": "beyond_the_recording"})
        return unjudged_caveat(
            f"the profile {self.name} is unknown where {counted(len(hiding), 'trial')} could not be "
            "judged, since those may hide failures.",
            min(hiding, key=lambda it: (are_beyond_the_recording([it], self._campaign), bool(it.retry_of))),
            unsound=True,
        )

    def _unexplained_failures(self) -> Caveat | None:
        for study, envelope in zip(self.lines, self.envelopes(None), strict=True):
            for cell in map(study.steps.unexplained, _unknown_rungs(envelope)):
                if cell and cell.example and study.is_over:
                    failed = f"{cell.sure.count(False)} of {counted(len(cell.sure), 'trial')}"
                    return Caveat(
                        code="steps_fail_together",
                        text=f"in the profile {self.name}, the agent failed {failed} with the fault at every "
                        "step. Its steps vary between trials, and none could be shown to be the cause.",
                        fix=f"See where it failed with: hardknock-chaos show {cell.example.id}. Then aim the "
                        "fault at that call with `match` or `at`, or raise the `timeout` if it ran out.",
                        unsound=True,
                    )
        return None

    def _weak_trials(self) -> Iterator[Caveat]:
        """Caveats for faults that never fired or fell short, and for a profile with no judged trial."""
        studies = (study for study in (*self.lines, self.combining) if study)
        if not (trials := [trial for study in studies for trial in study.trials if trial.is_finished]):
            return
        failed = any(trial.verdict == "fail" for trial in trials)
        example = next((trial for trial in trials if not trial.succeeded), trials[0])
        look = f"See what the agent did with: hardknock-chaos show {example.id}"
        for index in (silent := _never_fired(self._profile, trials)):
            fault = self._profile.faults[index]
            was_drawn = not any("not_exercised" in trial.findings for trial in trials)
            missed = why_never_fired(self._profile.faults, index, trials)
            why = "no draw of its probability hit" if was_drawn else missed
            text = f"in the profile {self.name}, {fault.kind} never fired: {why}."
            yield Caveat(code="fault_never_fired", text=text, fix=look, unsound=not failed)
        is_blank = not any(trial.judged for trial in trials)
        if is_blank and not silent and not are_beyond_the_recording(trials, self._campaign):
            text = f"no trial of the profile {self.name} could be judged. {example.reason}"
            yield Caveat(code="unjudged_trials", text=text, fix=look, unsound=True)
        if self.combining and (alone := self.combining.alone):
            what = f"these faults were set aside, as trials failed with each alone: {', '.join(alone)}."
            yield Caveat(code="fails_alone", text=f"in the profile {self.name}, {what}")
        for study, envelope in zip(self.lines, [] if silent else self.envelopes(None), strict=False):
            held = (point.level for point in envelope.points if point.outcome == "held")
            yield from _shortfalls(study.line, {rung: study.steps.cell(rung).trials for rung in held})


def _unknown_rungs(envelope: Envelope) -> list[Rung]:
    """The levels under the first break that are not known to hold."""
    below = takewhile(lambda point: point.outcome != "broke", envelope.points)
    return [point.level for point in below if point.outcome == "unknown"]


def _never_fired(profile: Profile, trials: Sequence[Trial]) -> list[int]:
    """The faults that were on in some of these trials and fired in none."""
    conditions = {tuple(trial.levels.items()): trial.levels for trial in trials}
    on = {
        index
        for levels in conditions.values()
        for index, fault in enumerate(profile.faults_at(levels))
        if not fault.is_off
    }
    return sorted(index for index in on if not any(trial.has_met(index) for trial in trials))


def is_exercised(profile: Profile, trials: Iterable[Trial]) -> bool:
    """Whether every fault that was on in these trials fired in one of them."""
    return not _never_fired(profile, [trial for trial in trials if trial.is_finished])


def _shortfalls(line: Line, held: dict[Rung, list[Trial]]) -> Iterator[Caveat]:
    """Caveats for levels that held, but at which the agent met less of a fault than the level says."""
    for index in range(len(line.profile.faults)):
        by_fix: dict[str, list[str]] = {}
        for rung, trials in held.items():
            if found := _shortfall(index, line.profile.faults_at(line.levels_at(rung))[index], trials):
                what, fix = found
                text = f"the profile {line.name} held{_at(line, rung)}, but {what}."
                by_fix.setdefault(fix, []).append(text)
        for fix, (text, *others) in by_fix.items():
            more = f" The same goes for {counted(len(others), 'harder level')}." if others else ""
            yield Caveat(code="fault_fell_short", text=text + more, fix=fix)


def _shortfall(index: int, fault: Fault, trials: Sequence[Trial]) -> tuple[str, str] | None:
    passed = [trial for trial in trials if trial.succeeded and index < len(trial.fired)]
    if fault.is_off or all(index in trial.stayed_under for trial in passed):
        return None
    if not (hit := [trial for trial in passed if trial.fired[index]]):
        return f"{fault.kind} hit none of the trials that passed there", "Raise `repeats` or `probability`."
    if fault.times is None and fault.duration is None:
        return None
    if not (early := [trial for trial in hit if not _is_used_up(index, fault, trial)]):
        return None
    if fault.times is None:
        amount = f"`duration: {exact_duration(fault.duration or 0)}` was over"
    else:
        most = max(_hits(index, fault, trial) for trial in early)
        amount = f"`times: {fault.times}` was used up ({counted(most, 'hit')} at most)"
    share = f"{len(early)} of {counted(len(passed), 'trial')}"
    what = f"in {share} the agent ended before {fault.kind}'s {amount}"
    return what, "Read it as no more than what the agent met, or give the agent a longer task."


def _hits(index: int, fault: Fault, trial: Trial) -> int:
    return min(trial.max_streak, trial.fired[index]) if fault.per == "step" else trial.fired[index]


def _is_used_up(index: int, fault: Fault, trial: Trial) -> bool:
    if fault.times is not None and _hits(index, fault, trial) >= fault.times:
        return True
    began_ms = (trial.first_fired_ms and trial.first_fired_ms[index]) or fault.after * 1000
    return fault.duration is not None and (trial.duration_ms or 0) >= began_ms + fault.duration * 1000


def _at(line: Line, rung: Rung) -> str:
    levels = []
    for name, level in line.levels_at(rung).items():
        axis = line.profile.ladders[name].axis
        levels.append(f"{axis.key} {axis.text(level)}")
    return f" at {' and '.join(levels)}" if levels else ""
