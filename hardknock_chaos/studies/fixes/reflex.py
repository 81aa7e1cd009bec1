"""The study of one reflex."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.reflexes.registry import STRATEGIES
from hardknock_chaos.results import Comparison, FixStatus, Pair, Reflex, Treatment, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.counts import median_or_none
from hardknock_chaos.studies.fixes import criteria
from hardknock_chaos.studies.fixes.pairs import (
    PairRules,
    PairTest,
    SpotCheck,
    blank_comparison,
    extended,
    loss_in,
)
from hardknock_chaos.studies.fixes.remeasure import Remeasurement
from hardknock_chaos.studies.fixes.wording import described
from hardknock_chaos.studies.stats.paired_test import Question
from hardknock_chaos.studies.study import Part, Procedure, Stages, Subject, TrialRequest

USUAL_TRIALS = 33
"""Of a clear case, with a short envelope."""
_OUTLASTED = " If the trouble outlasts its retries, the agent must wait longer, or use a `fallback`."


class ReflexStudy(Procedure):
    """Tests a reflex for a gain, also in an outage, and for harm. If it passes, measures its envelope."""

    def __init__(
        self,
        reflex: Reflex,
        context: WorkflowContext,
        control_ms: float | None,
        remeasure: Callable[[Treatment], Remeasurement | None],
    ) -> None:
        self._reflex = reflex
        self._campaign = context.campaign
        self._remeasure = remeasure
        treatment = Treatment(id=reflex.reflex_id, service=reflex.service, strategy=reflex.strategy)
        alpha = (1 - context.campaign.confidence) / reflex.rivals
        algorithm = reflex.strategy["algorithm"]
        self._waits_out_errors = STRATEGIES[algorithm].waits_out_errors
        self._rules = PairRules(
            treatment,
            alpha,
            context.seed,
            control_ms,
            partial(criteria.earned, algorithm),
            partial(criteria.obstacle, algorithm),
            partial(criteria.harm, algorithm),
        )
        self._tests: dict[str, PairTest | SpotCheck] = {}
        self._remeasurement: Remeasurement | None = None
        self._at_later_steps: Comparison | None = None
        super().__init__(self._stages())

    @property
    def expected_trials(self) -> int:
        return self.expected_if(USUAL_TRIALS)

    def result(self) -> Reflex:
        records = self._records()
        if not any(record.pairs for record in records.values()):
            return self._reflex
        status, reason = self._status()
        saved = [pair.added_ms for pair in records["gain"].pairs]
        after, again = self._reflex.after, self._remeasurement
        if again and (again.is_over or not after):
            after = again.envelope()
        changes = {
            "status": status,
            "reason": reason,
            "armed": self._reflex.armed and status == "supported",
            "comparisons": list(records.values()),
            "added_ms": median_or_none(saved),
            "after": after if status == "supported" else None,
        }
        return self._reflex.model_copy(update=changes)

    def _stages(self) -> Stages[None]:
        yield [self._pair_test("gain", self._faults)]
        if self._tests["gain"].record.outcome != "helps":
            return
        # It helps. Now look for harm: with no fault, in an outage, and under a spent quota.
        parts: list[Part] = []
        if not self._is_in_doubt:
            wanted = max(criteria.MIN_SPOT_CHECKS, self._campaign.controls)
            parts.append(self._spot_check("no_fault", (), wanted, criteria.passed))
        if timed := self._timed_faults:
            parts.append(self._pair_test("timed", timed))
        if quota := self._spent_quota:
            parts.append(self._spot_check("permanent", quota, 1, criteria.met_its_fault))
        yield parts
        if self._is_in_doubt and self._status()[0] != "contradicted":
            yield [self._pair_test("no_fault", (), "harm")]
        # If it has passed all that, measure the envelope with it, which also tries the other steps.
        has_passed = self._status(of_later_steps=False)[0] == "supported"
        if has_passed and (again := self._remeasure(self._rules.treatment)):
            self._remeasurement = again
            if again.has_later_steps:
                blank = Comparison(check="steps", profile=self._reflex.profile)
                self._at_later_steps = self._records().get("steps", blank)
            yield [again]
            if self._at_later_steps:
                yield from self._judge_later_steps(self._at_later_steps, again)

    def _judge_later_steps(self, record: Comparison, again: Remeasurement) -> Stages[None]:
        """Judge the other steps by the trials of the new envelope, since the pairs struck only one."""
        repeated = next((trial for trial in again.trials if criteria.may_duplicate(trial)), None)
        failed = again.failure_at_a_later_step(self._reflex.provenance["condition"]["levels"])
        shown = repeated or failed or again.trials[-1]
        where = {"levels": shown.levels, "faults": shown.faults, "placement": shown.placement}
        record = record.model_copy(update=where | {"outcome": "undecided"} if repeated or failed else {})
        if repeated:  # Only a trial without the reflex can tell whether the agent does that by itself.
            request = self._request("gain", faults_from(shown.faults))
            request = replace(request, levels=shown.levels, placement=shown.placement)
            self._tests["steps"] = test = PairTest(record, request, self._rules, "harm")
            yield [test]
        else:
            pair = loss_in(failed) if failed else Pair(treated=shown.id, untreated=None, gain=0)
            is_clear = criteria.outweighs_earlier_losses([*record.pairs, pair], self._campaign.target)
            self._at_later_steps = extended(record, [pair], ["no_harm" if is_clear else None], None)

    @property
    def _is_in_doubt(self) -> bool:
        """Whether a trial with no fault failed. The agent may be to blame, which only pairs can show."""
        return self._record("no_fault", ()).is_in_doubt

    def _records(self) -> dict[str, Comparison]:
        records: dict[str, Comparison] = {record.check: record for record in self._reflex.comparisons}
        records |= {check: test.record for check, test in self._tests.items()}
        if self._at_later_steps and "steps" not in self._tests:
            records["steps"] = self._at_later_steps
        return records

    def _status(self, *, of_later_steps: bool = True) -> tuple[FixStatus, str]:
        records = self._records()
        against = [record for record in records.values() if record.outcome in ("harms", "no_gain")]
        if against:
            is_outlasted = against[0].outcome == "no_gain" and self._waits_out_errors
            return "contradicted", described(against[0]) + (_OUTLASTED if is_outlasted else "")
        if self._reflex.status == "contradicted":
            return "contradicted", self._reflex.reason or ""
        needed = ["gain", "no_fault"]
        if self._timed_faults:
            needed.append("timed")
        if self._spent_quota:
            needed.append("permanent")
        if of_later_steps and "steps" in records:
            needed.append("steps")
        for check in needed:
            if check not in records or records[check].outcome == "undecided":
                return "undecided", described(self._record(check, ()))
        return "supported", " ".join(described(records[check]) for check in needed)

    @property
    def _faults(self) -> tuple[Fault, ...]:
        return faults_from(self._reflex.provenance["condition"]["faults"])

    @property
    def _timed_faults(self) -> tuple[Fault, ...]:
        if not self._waits_out_errors:
            return ()
        counted = [fault for fault in self._faults if fault.times and fault.service == self._reflex.service]
        longest_ms = self._reflex.provenance.get("longest_ms") or 0
        return criteria.against_the_clock(self._faults, counted, longest_ms)

    @property
    def _spent_quota(self) -> tuple[Fault, ...]:
        return criteria.spent_quota(self._campaign, self._reflex.service)

    def _pair_test(self, check: str, faults: tuple[Fault, ...], question: Question = "gain") -> PairTest:
        record, request = self._record(check, faults), self._request(check, faults)
        self._tests[check] = test = PairTest(record, request, self._rules, question)
        return test

    def _spot_check(
        self, check: str, faults: tuple[Fault, ...], wanted: int, is_clean: Callable[[Trial], bool | None]
    ) -> SpotCheck:
        record, request = self._record(check, faults), self._request(check, faults)
        self._tests[check] = test = SpotCheck(record, request, self._rules, wanted, is_clean)
        return test

    def _record(self, check: str, faults: tuple[Fault, ...]) -> Comparison:
        return self._records().get(check) or blank_comparison(check, self._request(check, faults))

    def _request(self, check: str, faults: tuple[Fault, ...]) -> TrialRequest:
        reflex = self._reflex
        request = TrialRequest("pair", Subject(reflex.agent, reflex.task), adaptive=True, faults=faults)
        if check in ("no_fault", "permanent"):
            return request
        levels = reflex.provenance["condition"]["levels"] if check == "gain" else {}
        return replace(request, profile=reflex.profile, levels=levels)
