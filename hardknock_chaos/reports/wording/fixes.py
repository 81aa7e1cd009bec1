"""Reflexes and candidates in plain words."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.wording import headlines
from hardknock_chaos.reports.wording.phrases import duration, money
from hardknock_chaos.results import Candidate, Comparison, Reflex
from hardknock_chaos.studies.counts import median_or_none
from hardknock_chaos.studies.fixes.wording import abandonment

WHERE = {
    "steps": "At the other steps",
    "timed": "Under a timed outage",
    "no_fault": "With no fault",
    "permanent": "Under a permanent error",
}


def standing(reflex: Reflex) -> str:
    marks = {reflex.status: True, "armed": reflex.armed, "stale": reflex.stale}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def proposal(reflex: Reflex) -> str:
    """What a reflex does, and what it needs from the user."""
    return reflex.summary.rstrip(".") + (f" (needs {reflex.needs.rstrip('.')})" if reflex.needs else "")


def short_reason(reflex: Reflex) -> str | None:
    """A supported reflex's reason, in few words."""
    if reflex.status != "supported":
        return None
    where = {"gain": "pairs", "timed": "against the clock"}
    won = [
        f"{each.wins} of {len(each.pairs)} {where[each.check]}"
        for each in reflex.comparisons
        if each.check in where
    ]
    return f"won {' and '.join(won)}{abandonment(reflex.comparisons)}; no harm found"


def in_plain_counts(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """The comparisons that decide a fix's status, for a reader who does not know the method."""
    for each in comparisons:
        if each.harm:
            yield each.harm
        elif each.pairs and (each.check == "gain" or each.outcome in ("harms", "no_gain", "undecided")):
            where = WHERE.get(each.check) or (f"Under {each.profile}" if each.profile else "With no fault")
            tries = counted(len(each.pairs), "try", "tries")
            unjudged = f"; {each.unjudged} could not be judged" if each.unjudged else ""
            yield (
                f"{where}, it did better than the agent alone in {each.wins} of {tries}"
                f"{abandonment([each])}, and worse in {each.losses}{unjudged}."
            )


def effect(reflex: Reflex, standard: str) -> list[tuple[str, str]]:
    """What a supported reflex changes, as labelled lines."""
    if reflex.status != "supported":
        return []
    lines = [
        (label, headlines.headline(envelope, standard))
        for label, envelope in (("before", reflex.before), ("after", reflex.after))
        if envelope
    ]
    return [*lines, ("delay", delay)] if (delay := _delay(reflex)) else lines


def effect_of_candidate(candidate: Candidate, standard: str) -> list[tuple[str, str]]:
    """What a candidate was meant to change and what it does, as labelled lines."""
    lines = [("hypothesis", candidate.hypothesis)] if candidate.hypothesis else []
    for arms in zip(candidate.before, candidate.after, strict=True):
        for label, envelope in zip(("before", "after"), arms, strict=True):
            lines.append((label, f"{envelope.profile}: {headlines.headline(envelope, standard)}"))
    return [*lines, *spend(candidate)]


def spend(candidate: Candidate) -> Iterator[tuple[str, str]]:
    """What a trial takes without the candidate and with it, after a label."""
    for change in candidate.spend:
        before, after = change.before, change.after
        parts = [f"{duration(before.duration_ms)} -> {duration(after.duration_ms)}"]
        if before.model_calls or after.model_calls:
            calls = (f"{round(each.model_calls or 0, 1):g}" for each in (before, after))
            costs = " -> ".join(money(each.cost) for each in (before, after))
            # Replayed and scripted replies cost nothing, which says nothing of live ones.
            parts += [
                f"{' -> '.join(calls)} model calls",
                costs if before.cost or after.cost else "cost not measured",
            ]
        over = f" over {counted(change.conditions, 'scenario')}" if change.with_faults else ""
        yield (
            "under faults" if change.with_faults else "no fault",
            f"{', '.join(parts)} (mean of a trial{over}; time also varies with the load on the machine)",
        )


def example(status: str, records: Sequence[Comparison]) -> str | None:
    """The treated trial that best shows why a fix has its status."""
    telling = {"harms": -1, "helps": 1, "no_gain": 0, "undecided": None}
    against = ("harms", "no_gain") if status == "contradicted" else ("undecided",)
    for outcome in ("helps",) if status == "supported" else against:
        for record in (each for each in records if each.outcome == outcome and each.pairs):
            like = (pair.treated for pair in record.pairs if pair.gain == telling[outcome])
            return record.harm_in or next(like, record.pairs[-1].treated)
    return None


def _delay(reflex: Reflex) -> str:
    saved = [
        pair for each in reflex.comparisons if each.check == "gain" for pair in each.pairs if pair.gain == 1
    ]
    recovery_ms = median_or_none(pair.recovery_ms for pair in saved)
    parts = []
    if reflex.added_ms is not None:
        added = f"adds {duration(reflex.added_ms)}" if reflex.added_ms > 0 else "adds no measurable time"
        parts.append(f"{added} to a trial that it saves")
    if recovery_ms is not None:
        parts.append(f"recovers in {duration(recovery_ms)}")
    return "; ".join(parts)
