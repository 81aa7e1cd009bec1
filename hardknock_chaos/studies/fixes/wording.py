"""The sentences that describe a comparison of a fix."""

from collections.abc import Iterable

from hardknock_chaos.common.units import counted
from hardknock_chaos.results import Comparison
from hardknock_chaos.results.base import placement_text


def abandonment(records: Iterable[Comparison]) -> str:
    """A clause for a fix that wins by giving a step up, which weak checks accept. Empty if it does not."""
    helping = (each for each in records if each.outcome == "helps")
    wins = [pair.abandoned for each in helping for pair in each.pairs if pair.gain == 1]
    extent = "" if all(wins) else "sometimes "
    return f", but {extent}goes on without a step that never succeeded" if any(wins) else ""


def described(record: Comparison) -> str:
    if record.harm:
        return record.harm
    under = f"Under {record.profile} {placement_text(record.placement, record.faults)}".rstrip()
    if record.check == "steps" and record.pairs and not record.pairs[-1].untreated:
        if record.outcome == "no_harm":
            return "At the other steps no harm was found."
        loss = next((each for each in reversed(record.pairs) if each.may_be_a_loss), record.pairs[-1])
        step, example = placement_text(record.placement, record.faults) or "at step 1", loss.treated
        fails = "could not be judged" if loss.gain is None else "still fails"
        return f"With it, the agent {fails} under {record.profile} {step}, as in {example}."
    where = {
        "gain": under,
        "steps": "At the other steps",
        "timed": "Against the clock",
        "no_fault": "With no fault",
        "permanent": "Under a spent quota",
    }[record.check]
    if not record.pairs:
        return f"{where} it has not been tried."
    if record.outcome == "no_harm" and not any(pair.untreated for pair in record.pairs):
        did = "it did not retry" if record.check == "permanent" else f"{record.ties} of {record.ties} passed"
        return f"{where} {did}."
    if record.outcome == "no_harm" and record.check == "permanent":
        return f"{where} it retried no more than the agent did."
    verb = {
        "helps": f"it helps{abandonment([record])}",
        "harms": "it does harm",
        "no_gain": "it gains less than 20 points",
        "no_harm": "it does no harm",
        "undecided": "it is undecided",
    }[record.outcome]
    unjudged = f", {record.unjudged} not judged" if record.unjudged else ""
    why = f" {record.obstacle}" if record.obstacle and record.outcome == "undecided" else ""
    pairs = counted(len(record.pairs), "pair")
    return f"{where} {verb}: won {record.wins}, lost {record.losses} of {pairs}{unjudged}.{why}"
