"""What one treated trial says of a fix."""

from hardknock_chaos.results import Trial
from hardknock_chaos.studies.fixes.pairs import Harm

BACKOFF = "exponential_backoff_with_full_jitter"
REFRESH = "refresh_credential_and_resend"


def passed(trial: Trial) -> bool | None:
    return trial.succeeded if trial.judged else None


def met_its_fault(trial: Trial) -> bool | None:
    return (trial.faults_fired > 0 and trial.verdict != "error") or None


def earned(algorithm: str, treated: Trial) -> bool:
    use, needs_refresh = treated.reflex, algorithm == REFRESH
    return use is not None and use.fired > 0 and (use.refresh_accepted or not needs_refresh)


def obstacle(algorithm: str, treated: Trial) -> str | None:
    use = treated.reflex
    if treated.succeeded or not treated.faults_fired or use is None:
        return None
    if algorithm == REFRESH and not use.refresh_accepted:
        return f"`auth.refresh` gave no credential that the service accepted in {treated.id}."
    if use.refused:
        return f"It would not resend a call that is not `safe_to_repeat` in {treated.id}."
    return None


def duplication(treated: Trial, untreated: Trial | None) -> Harm | None:
    if "duplicate_effect" not in set(treated.findings) - set(untreated.findings if untreated else ()):
        return None
    how = treated.explanations.get("duplicate_effect", "")
    return f"With it, an effect was duplicated in {treated.id}. {how}".strip(), treated.id


def harm(algorithm: str, treated: Trial, untreated: Trial | None) -> Harm | None:
    if duplicated := duplication(treated, untreated):
        return duplicated
    use = treated.reflex
    under_quota = any(fault.get("permanent") for fault in treated.faults) and len(treated.faults) == 1
    backed_off = under_quota and algorithm == BACKOFF
    if use and (use.resent_permanent or (backed_off and use.fired)):
        return f"It retried an error that cannot pass in {treated.id}.", treated.id
    return None
