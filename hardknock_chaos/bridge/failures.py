"""What only a trusted caller is told: which check failed, with what error, and why a patch did not help."""

from collections.abc import Iterator

from hardknock_chaos.analysis.lessons.errors import errors_of
from hardknock_chaos.bridge.answers import Answer
from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.history import Checked
from hardknock_chaos.results import Candidate, RunResult, Trial


async def explained(answer: Answer, result: RunResult, evidence: Evidence) -> Answer:
    """The answer with its failures. They are read from the stored trials, which are redacted."""
    failed = {each.id: each for each in result.trials if not (each.succeeded or each.cancelled)}
    if "trial" in answer:
        return answer | {"failure": await _failure(failed.get(answer["trial"]["id"]), evidence)}
    if not answer["sound"]:
        # A mutant is meant to fail, and so is a trial without the patch.
        telling = [each for each in failed.values() if each.purpose != "mutant" or not each.judged]
        last = max(reversed(telling), key=lambda each: (not each.judged, bool(each.treatment)), default=None)
        caveats = [f"{each.text} {each.fix or ''}".strip() for each in result.caveats if each.unsound]
        return answer | {"caveats": caveats, "failure": await _failure(last, evidence)}
    candidate = result.candidates[0]
    against = () if candidate.status == "supported" else _trials_against(candidate)
    pairs = (pair for record in candidate.comparisons for pair in record.pairs)
    treated = next((failed[id] for id in against if id in failed), None)
    untreated = next((failed[pair.untreated] for pair in pairs if pair.untreated in failed), None)
    return answer | {
        "summary": f"The patch is {candidate.status}. {candidate.reason}{_outcome(treated, untreated)}",
        "failure_without_patch": await _failure(untreated, evidence),
        "failure_with_patch": await _failure(treated, evidence),
    }


def _trials_against(candidate: Candidate) -> Iterator[str]:
    """The trials with the patch, of the comparisons that count against it, the gravest first."""
    for outcome in ("harms", "no_gain", "undecided"):
        for record in candidate.comparisons:
            if record.outcome == outcome:
                yield from [record.harm_in] if record.harm_in else (pair.treated for pair in record.pairs)


def _outcome(treated: Trial | None, untreated: Trial | None) -> str:
    if treated is None:
        return ""
    is_alike = untreated is not None and treated.reason == untreated.reason
    return f" With the patch{', as without it' if is_alike else ''}: {treated.reason}"


async def _failure(trial: Trial | None, evidence: Evidence) -> Answer | None:
    if trial is None:
        return None
    history = (await evidence.load_trial(trial.id)).artifacts.history
    objecting = (check.name for check in history.of(Checked) if check.outcome != "accepted")
    return trial.model_dump(include={"id", "verdict", "cause", "reason", "explanations"}) | {
        "failed_check": next(objecting, None),
        "errors": [error.model_dump() for error in errors_of([(trial, history)])],
    }
