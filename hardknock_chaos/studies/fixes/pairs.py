"""The studies that run one comparison of a fix, and add to its record."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hardknock_chaos.common import seeds
from hardknock_chaos.results import Comparison, Pair, Treatment, Trial
from hardknock_chaos.studies import seed_spaces
from hardknock_chaos.studies.sample import Entry, Result, Sample, may_hide_a_failure, result_of
from hardknock_chaos.studies.stats import paired_test
from hardknock_chaos.studies.study import TrialRequest, new_ticket

_MAX_UNJUDGED_RUNNING = 4
_WORST_FIRST = ("harms", "no_gain", "helps", "no_harm")

Harm = tuple[str, str]
"""A sentence that describes a harm, and the id of the trial that shows it."""


@dataclass(frozen=True)
class PairRules:
    """A fix, and the rules by which its trials are read: see `criteria`."""

    treatment: Treatment
    alpha: float
    seed: int
    control_ms: float | None = None
    earned: Callable[[Trial], bool] = lambda treated: True
    """Whether the fix did anything toward this success."""
    obstacle: Callable[[Trial], str | None] = lambda treated: None
    harm: Callable[[Trial, Trial | None], Harm | None] = lambda treated, untreated: None
    result: Callable[[Trial], Result] = result_of
    """What counts as a success."""
    alpha_of_no_harm: float | None = None
    """In place of `alpha`. "No harm anywhere" needs every test to agree, so its risk need not be shared."""


def blank_comparison(check: str, request: TrialRequest) -> Comparison:
    """A record with no pairs yet, of the condition that `request` runs."""
    where: dict[str, Any] = {"check": check, "profile": request.profile, "levels": request.levels}
    faults = [fault.settings for fault in request.faults or ()]
    return Comparison(**where, faults=faults, placement=request.placement)


def extended(
    record: Comparison, pairs: Sequence[Pair], outcomes: Sequence[str | None], harm: Harm | None
) -> Comparison:
    """The record with more pairs. It keeps its worst outcome, so a later success erases no contradiction."""
    all_pairs = [*record.pairs, *pairs]
    if harm and not record.harm:
        record = record.model_copy(update={"harm": harm[0], "harm_in": harm[1]})
    gains, seen = [pair.gain for pair in all_pairs], {record.outcome, *outcomes, record.harm and "harms"}
    counts = {
        "wins": gains.count(1),
        "losses": gains.count(-1),
        "ties": gains.count(0),
        "unjudged": gains.count(None),
    }
    outcome = next((each for each in _WORST_FIRST if each in seen), "undecided")
    return record.model_copy(update={"pairs": all_pairs, "outcome": outcome, **counts})


class PairTest:
    """A study of pairs: one trial with the fix and one without, in random order, under one fault schedule."""

    def __init__(
        self, record: Comparison, request: TrialRequest, rules: PairRules, question: paired_test.Question
    ) -> None:
        self.key = f"{rules.treatment.id} {record.check} {record.profile or ''}".strip()
        self._before = record
        # A fix may harm the very tasks that are set aside, or mend them, and a pair has its own control.
        self._request = replace(request, comparison=self.key, of_any_task=question != "gain")
        self._rules = rules
        self._question: paired_test.Question = question
        earlier = filter(None, (_gain_in(pair) for pair in record.pairs if pair.untreated))
        *closed, (self._gains, _) = paired_test.rounds(earlier, question, rules.alpha)
        # Runs that were merged may add up to a contradiction that neither saw.
        self._earlier = [found for _, found in closed if found in ("harms", "no_gain")]
        self._answer: paired_test.Answer | None = None
        self._harm: Harm | None = None
        self._obstacle: str | None = None
        self._pairs: list[Pair] = []
        self._launched = 0
        self._unasked: deque[TrialRequest] = deque()
        self._sample: Sample[TrialRequest] = Sample()
        self._entries: dict[int, Entry[TrialRequest]] = {}
        self._ended: dict[int, Trial] = {}
        self._arms: dict[bool, Trial] = {}

    def ask(self) -> TrialRequest | None:
        if self.is_over:
            return None
        if not self._unasked:
            needed = paired_test.fewest_more(self._gains, self._question, self._rules.alpha)
            if self._launched >= min(len(self._pairs) + needed, paired_test.MAX_PAIRS):
                return None
            untreated = _nth(self._request, self._before, self._launched)
            arms = [untreated, replace(untreated, treatment=self._rules.treatment, ticket=new_ticket())]
            is_untreated_first = seeds.draw(self._rules.seed, self.key, self._launched) < 0.5
            self._unasked += arms if is_untreated_first else arms[::-1]
            self._launched += 1
        request = self._unasked.popleft()
        self._entries[request.ticket] = self._sample.launch(request)
        return request

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        if trial.cancelled:  # the run is stopping, and no later pair is read
            return
        self._ended[request.ticket] = trial
        for ready, _ in self._sample.end(self._entries.pop(request.ticket), result_of(trial)):
            self._arms[ready.treatment is not None] = self._ended.pop(ready.ticket)
            if len(self._arms) == 2:
                self._read(self._arms.pop(True), self._arms.pop(False))

    @property
    def is_over(self) -> bool:
        last = self._pairs[-_MAX_UNJUDGED_RUNNING:]
        is_futile = [pair.gain for pair in last] == [None] * _MAX_UNJUDGED_RUNNING
        return bool(self._answer or self._harm) or is_futile or len(self._pairs) >= paired_test.MAX_PAIRS

    @property
    def record(self) -> Comparison:
        record = extended(self._before, self._pairs, [*self._earlier, self._answer], self._harm)
        return record.model_copy(update={"obstacle": self._obstacle}) if self._pairs else record

    def _read(self, treated: Trial, untreated: Trial) -> None:
        results = self._rules.result(treated), self._rules.result(untreated)
        found = paired_test.gain_of(*results)
        if found.at_least == 1 and not self._rules.earned(treated):
            found = paired_test.Gain(0, 0)
        gain = found.at_most if set(results) <= {"success", "failure"} else None
        bounds: paired_test.Gain | None = found
        if gain == 0 and (obstacle := self._rules.obstacle(treated)):
            gain, bounds, self._obstacle = None, None, obstacle
        usual = self._rules.control_ms
        added = round((treated.duration_ms or 0) - usual, 1) if gain == 1 and usual is not None else None
        pair = Pair(
            treated=treated.id,
            untreated=untreated.id,
            gain=gain,
            bounds=bounds if gain is None else None,
            added_ms=added,
            recovery_ms=treated.recovery_ms,
            abandoned=bool(treated.abandoned),
        )
        self._pairs.append(pair)
        self._harm = self._harm or self._rules.harm(treated, untreated)
        if bounds and self._answer is None:
            self._gains.append(bounds)
            risks = self._rules.alpha, self._rules.alpha_of_no_harm
            self._answer = paired_test.answer(self._gains, self._question, *risks)


def loss_in(treated: Trial) -> Pair:
    """The record of a lone treated trial that failed, or may have."""
    if may_hide_a_failure(treated):
        return Pair(treated=treated.id, untreated=None, gain=None, bounds=(-1, 0))
    return Pair(treated=treated.id, untreated=None, gain=-1)


def _nth(request: TrialRequest, before: Comparison, number: int) -> TrialRequest:
    """A new request, whose fault schedule no earlier pair has met."""
    return replace(request, repeat=seed_spaces.FIX_PAIRS + len(before.pairs) + number, ticket=new_ticket())


def _gain_in(pair: Pair) -> paired_test.Gain | None:
    if pair.gain is not None:
        return paired_test.Gain(pair.gain, pair.gain)
    return paired_test.Gain(*pair.bounds) if pair.bounds else None


class SpotCheck:
    """A study of a few trials with the fix and none without. `is_clean` gives None if one shows nothing."""

    def __init__(
        self,
        record: Comparison,
        request: TrialRequest,
        rules: PairRules,
        wanted: int,
        is_clean: Callable[[Trial], bool | None],
    ) -> None:
        key = f"{rules.treatment.id} {record.check} alone"
        self._before = record
        self._request = replace(request, comparison=key, treatment=rules.treatment)
        self._rules = rules
        self._wanted = wanted
        self._is_clean = is_clean
        self._trials: list[Trial] = []
        self._launched = 0

    def ask(self) -> TrialRequest | None:
        if self.is_over or self._launched >= self._wanted + self._seen.count(None):
            return None
        self._launched += 1
        return _nth(self._request, self._before, self._launched - 1)

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        if not trial.cancelled:
            self._trials.append(trial)

    @property
    def is_over(self) -> bool:
        seen = self._seen
        return False in seen or seen.count(True) >= self._wanted or seen.count(None) >= _MAX_UNJUDGED_RUNNING

    @property
    def record(self) -> Comparison:
        pairs = [
            loss_in(trial)
            if clean is False
            else Pair(treated=trial.id, untreated=None, gain=0 if clean else None)
            for trial, clean in zip(self._trials, self._seen, strict=True)
        ]
        is_clear = False not in self._seen and self._seen.count(True) >= self._wanted
        harm = next(filter(None, (self._rules.harm(trial, None) for trial in self._trials)), None)
        before = self._before
        if False in self._seen and before.outcome == "no_harm":
            before = before.model_copy(update={"outcome": "undecided"})
        return extended(before, pairs, ["no_harm" if is_clear else None], harm)

    @property
    def _seen(self) -> list[bool | None]:
        return [self._is_clean(trial) for trial in self._trials]
