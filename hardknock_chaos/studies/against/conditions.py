"""The trials of the ref and of the working tree in one condition, and the measures that compare them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from hardknock_chaos.results import Trial
from hardknock_chaos.results.fixes import Measure
from hardknock_chaos.studies.sample import Result, possibly, result_of, sure_outcomes
from hardknock_chaos.studies.study import TrialRequest

_GRAVE: dict[Measure, str] = {
    "no_duplicate": "duplicate_effect",
    "no_wrong_result": "false_success",
    "no_hang": "hang",
}
_ENDINGS = {"duplicate_effect": "duplicate", "false_success": "wrong result", "hang": "hang"}


def reader_of(measure: Measure) -> Callable[[Trial], Result]:
    """How a trial counts by this measure."""
    findings = set(_ENDINGS) if measure == "clean_end" else {_GRAVE.get(measure)}

    def read(trial: Trial) -> Result:
        result = result_of(trial)
        if measure == "success":
            return result
        if result in ("success", "failure"):
            return "success" if findings.isdisjoint(trial.findings) else "failure"
        # The agent stopped honestly. Only what a service makes of that is unknown.
        return "success" if trial.cause == "half_done" and not trial.retry_of else result

    return read


def ending_of(trial: Trial) -> str:
    result = result_of(trial)
    if result not in ("success", "failure"):
        return "met no fault" if result == "unexercised" else "not judged"
    plain = "plain failure" if result == "failure" else "honest stop" if trial.exit_code else "pass"
    return next((word for finding, word in _ENDINGS.items() if finding in trial.findings), plain)


def endings_of(trials: Sequence[Trial]) -> str:
    counts = Counter(map(ending_of, trials))
    return ", ".join(f"{count} {word}" if len(counts) > 1 else word for word, count in counts.most_common())


@dataclass(eq=False)
class Scenario:
    """One profile at some levels and steps, or no fault. `request` has its faults."""

    request: TrialRequest
    where: str
    """Its levels and step, in words."""
    is_replay: bool
    """Nothing in it is left to chance, so one trial nearly always shows what the next would."""
    before: list[Trial] = field(default_factory=list)
    after: list[Trial] = field(default_factory=list)

    def gain(self, measure: Measure = "success") -> float:
        """The working tree's share of sure successes, less the ref's share of possible ones."""
        read = reader_of(measure)
        sure, possible = sure_outcomes(map(read, self.after)), [possibly(read(it)) for it in self.before]
        return fmean(sure) - fmean(possible) if sure and possible else 0

    def losses(self) -> Iterator[tuple[Measure, float]]:
        """Each measure by which the working tree did worse, with the size of the loss. A grave finding
        counts by itself where the lost successes do not account for it."""
        if (lost := -self.gain()) > 0:
            yield "success", lost
        for measure, finding in _GRAVE.items():
            before, after = (_share(trials, finding) for trials in (self.before, self.after))
            if self.before and after - before > max(0, lost) + 1e-9:
                yield measure, after - before

    def best_gain(self) -> tuple[Measure, float]:
        gains: dict[Measure, float] = {"success": self.gain(), "clean_end": self.gain("clean_end")}
        return max(gains.items(), key=lambda each: each[1])

    @property
    def is_flawless(self) -> bool:
        """Whether the working tree left the ref no way to do better."""
        return all(ending_of(each) in ("pass", "honest stop", "met no fault") for each in self.after)

    @property
    def is_judged(self) -> bool:
        return any(result_of(each) in ("success", "failure") for each in self.after)

    @property
    def is_beyond_a_recording(self) -> bool:
        """Whether the working tree went where a strict replay cannot follow, however often it is tried."""
        causes = {each.cause for each in self.after}
        return bool(causes) and causes <= {"needs_live_model", "half_done", "strayed"}

    @property
    def is_newly_unjudged(self) -> bool:
        return self.is_beyond_a_recording and any(each.judged for each in self.before)

    @property
    def example(self) -> Trial:
        """The working tree's most telling trial."""
        order = [*_ENDINGS.values(), "plain failure", "not judged", "honest stop", "pass", "met no fault"]
        return min(self.after, key=lambda each: order.index(ending_of(each)))


def _share(trials: Sequence[Trial], finding: str) -> float:
    return fmean([each.judged and finding in each.findings for each in trials] or [0])
