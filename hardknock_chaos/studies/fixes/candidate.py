"""A user's own fix, against the campaign as it is: with no fault, and under each profile."""

from collections.abc import Sequence

from hardknock_chaos.results import Candidate, Comparison, FixStatus, Levels, Treatment, Trial
from hardknock_chaos.studies.agenda import Brief
from hardknock_chaos.studies.fixes.conduct import duplication
from hardknock_chaos.studies.fixes.pairs import PairTest, Rules
from hardknock_chaos.studies.fixes.wording import described
from hardknock_chaos.studies.study import Order, Subject

_RUDE = ("retry_too_fast", "futile_retry")

ProfileAt = tuple[str | None, Levels]
"""A profile with its levels, or no fault."""


class CandidateStudy:
    """It is supported if it helps somewhere and harm is ruled out everywhere else."""

    def __init__(self, name: str, subject: Subject, conditions: Sequence[ProfileAt], brief: Brief) -> None:
        campaign = brief.campaign
        self._heading = {"name": name, "agent": subject.agent, "task": subject.task, "basis": campaign.basis}
        # Each candidate has as many chances to help by luck as it has conditions.
        alpha = (1 - campaign.confidence) / len(campaign.candidates) / len(conditions)
        rules = Rules(Treatment(id=name), alpha, brief.seed, harm=duplication)
        self._rude: dict[bool, dict[str, str]] = {True: {}, False: {}}
        self._tests = []
        for profile, levels in conditions:
            faults = campaign.profiles[profile].faults_at(levels) if profile else ()
            record = Comparison(
                check="gain" if profile else "no_fault",
                profile=profile,
                levels=levels,
                faults=[fault.settings for fault in faults],
            )
            order = Order("pair", subject, profile, levels, adaptive=True)
            self._tests.append(PairTest(record, order, rules, "both"))

    @property
    def is_over(self) -> bool:
        return all(test.is_over for test in self._tests) or any(
            test.record.outcome == "harms" for test in self._tests
        )

    def ask(self) -> Order | None:
        return None if self.is_over else next(filter(None, (test.ask() for test in self._tests)), None)

    def tell(self, order: Order, trial: Trial) -> None:
        next(test for test in self._tests if test.key == order.comparison).tell(order, trial)
        seen = {
            finding: trial.explanations.get(finding, "") for finding in trial.findings if finding in _RUDE
        }
        self._rude[order.treatment is not None] |= seen

    def result(self) -> Candidate:
        records = [test.record for test in self._tests]
        status, deciding = _status(records)
        brought = [text for finding, text in self._rude[True].items() if finding not in self._rude[False]]
        reason = " ".join([*map(described, deciding), *(f"But only with it: {text}" for text in brought)])
        return Candidate.model_validate(
            {**self._heading, "status": status, "reason": reason, "comparisons": records}
        )


def _status(records: list[Comparison]) -> tuple[FixStatus, list[Comparison]]:
    def those(*outcomes: str) -> list[Comparison]:
        return [record for record in records if record.outcome in outcomes]

    if harms := those("harms"):
        return "contradicted", harms
    if those("undecided"):
        return "undecided", those("helps", "undecided")
    return ("supported", those("helps")) if those("helps") else ("contradicted", records)
