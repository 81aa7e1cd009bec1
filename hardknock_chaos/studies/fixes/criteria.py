"""The criteria for a fix: the extra conditions it is tried under, and what counts as a gain or a harm."""

import math
from collections.abc import Collection, Sequence

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.rate_limit import RateLimit
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.reflexes.registry import STRATEGIES
from hardknock_chaos.results import Pair, Trial
from hardknock_chaos.studies.fixes.pairs import Harm
from hardknock_chaos.studies.sample import result_of, surely

REFRESH = "refresh_credential_and_resend"
MIN_SPOT_CHECKS = 3
_WORTH_A_REMARK = ("retry_too_fast", "futile_retry", "abandoned_step")
_HAMMERING_MS = 100
_WORK_OF_AN_ATTEMPT_MS = 15  # of starting a process such as curl, on an idle machine
_SHORTEST_OUTAGE_MS = 1000
# Without it, an agent's own jittered retries outlast the restated fault half the time, and pairs tie.
_OUTAGE_MARGIN = 1.25


def counted(faults: Sequence[Fault]) -> list[Fault]:
    """Those that stand for an outage and end after a number of attempts, however fast they come."""
    return [fault for fault in faults if fault.times and fault.calls_for_waiting]


def short_outage(faults: Sequence[Fault]) -> tuple[Fault, ...]:
    """The faults, with those that waiting gets through as one certain, short outage. Empty if none is."""
    passing = [
        it for it in faults if it.calls_for_waiting and (it.times or it.duration or it.probability < 1)
    ]
    return tuple(it.model_copy(update={"probability": 1.0}) for it in against_the_clock(faults, passing, 0))


def against_the_clock(
    faults: Sequence[Fault], counted: Collection[Fault], longest_ms: float
) -> tuple[Fault, ...]:
    """The faults, with those in `counted` restated as an outage, which instant retries cannot clear."""
    if not counted:
        return ()
    duration = math.ceil(max(_SHORTEST_OUTAGE_MS, _OUTAGE_MARGIN * longest_ms) / 100) / 10
    by_time = {"times": None, "per": "trial", "duration": duration}
    return tuple(fault.model_copy(update=by_time) if fault in counted else fault for fault in faults)


def spent_quota(campaign: Campaign, name: str | None) -> tuple[Fault, ...]:
    service = campaign.services.get(name or "")
    quota = RateLimit(kind="rate_limit", service=name, permanent=True)
    return (quota,) if service and quota.objection(service.target) is None else ()


def is_under(trial: Trial, fault: Fault) -> bool:
    """Whether the trial had this fault, and no other."""
    return [each.model_dump() for each in faults_from(trial.faults)] == [fault.model_dump()]


def passed(trial: Trial) -> bool | None:
    return surely(result_of(trial))


def met_its_fault(trial: Trial) -> bool | None:
    return (trial.faults_fired > 0 and trial.verdict != "error") or None


def earned(algorithm: str, treated: Trial) -> bool:
    """Whether the reflex acted, so that the success may be its doing."""
    use, needs_refresh = treated.reflex, algorithm == REFRESH
    return use is not None and use.fired > 0 and (use.refresh_accepted or not needs_refresh)


def obstacle(algorithm: str, treated: Trial) -> str | None:
    """What kept the reflex from acting in a failed trial, if the user can put that right."""
    use = treated.reflex
    if treated.succeeded or not treated.faults_fired or use is None:
        return None
    if algorithm == REFRESH and not use.refresh_accepted:
        return f"`auth.refresh` gave no credential that the service accepted in {treated.id}."
    if use.refused:
        return f"It would not resend a call that is not `safe_to_repeat` in {treated.id}."
    return None


def outweighs_earlier_losses(looks: Sequence[Pair], target: float) -> bool:
    """Whether the last look was clean, and enough of all were. Otherwise one could verify until luck came."""
    clean = [not each.may_be_a_loss for each in looks]
    return clean[-1] and sum(clean) >= target * len(clean)


def new_habits(trials: Sequence[Trial]) -> str:
    """A remark on the findings that fail no trial, and that only the treated ones have. Empty if none."""
    usual = {finding for trial in trials if not trial.treatment for finding in trial.findings}
    new = {
        finding: trial.explanations.get(finding, "")
        for trial in trials
        for finding in trial.findings
        if finding in _WORTH_A_REMARK and finding not in usual
    }
    return f"But only with it: {' '.join(new.values())}" if new else ""


def may_duplicate(trial: Trial) -> bool:
    return "duplicate_effect" in trial.findings or trial.cause == "possible_duplicate"


def duplication(treated: Trial, untreated: Trial | None) -> Harm | None:
    if "duplicate_effect" not in set(treated.findings) - set(untreated.findings if untreated else ()):
        return None
    how = treated.explanations.get("duplicate_effect", "")
    return f"With it, an effect was duplicated in {treated.id}. {how}".strip(), treated.id


def duplication_or_hammering(treated: Trial, untreated: Trial | None) -> Harm | None:
    """The harm in an outage, which an endless loop with no wait would also outlast."""
    polite, before = _polite_attempts(treated, _HAMMERING_MS), untreated.max_streak if untreated else 0
    # Between two loops with no wait, chance decides which makes more attempts.
    if treated.max_streak > (polite if before <= polite else 2 * before):
        outage = exact_duration(_outage(treated))
        text = f"With it, the agent hardly waits: {treated.max_streak} attempts in an outage of {outage}"
        return f"{text}, in {treated.id}.", treated.id
    return duplication(treated, untreated)


def hidden_hammering(treated: Trial) -> str | None:
    """A doubt, if a busy machine alone may have slowed the attempts to a polite pace."""
    crowding = max(0, (treated.load or 0) - 1)
    slowed = _polite_attempts(treated, _HAMMERING_MS + _WORK_OF_AN_ATTEMPT_MS * crowding)
    if slowed < treated.max_streak <= _polite_attempts(treated, _HAMMERING_MS):
        return f"In {treated.id} the machine was too busy to tell whether the agent hardly waits."
    return None


def _outage(trial: Trial) -> float:
    return max((fault.duration for fault in faults_from(trial.faults) if fault.duration), default=math.inf)


def _polite_attempts(trial: Trial, gap_ms: float) -> float:
    return 1 + _outage(trial) * 1000 / gap_ms


def retried_in_vain(treated: Trial, untreated: Trial) -> Harm | None:
    """The harm under a spent quota. An agent that already retries until it times out can get no worse."""
    if untreated.exit_code is None or treated.max_streak <= max(1, untreated.max_streak):
        return None
    tries = f"{treated.max_streak} attempts in {treated.id}, and {untreated.max_streak} without it"
    return f"With it, the agent retries a spent quota, which cannot pass: {tries}.", treated.id


def harm(algorithm: str, treated: Trial, untreated: Trial | None) -> Harm | None:
    if duplicated := duplication(treated, untreated):
        return duplicated
    use = treated.reflex
    under_quota = any(fault.get("permanent") for fault in treated.faults) and len(treated.faults) == 1
    backed_off = under_quota and STRATEGIES[algorithm].waits_out_errors
    if use and (use.resent_permanent or (backed_off and use.fired)):
        return f"It retried an error that cannot pass in {treated.id}.", treated.id
    return None
