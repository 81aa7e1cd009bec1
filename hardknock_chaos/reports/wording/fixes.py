"""Reflexes and candidates in plain words."""

from collections.abc import Sequence

from hardknock_chaos.reports.wording import headlines
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.results import Comparison, Reflex
from hardknock_chaos.studies.counts import median_or_none
from hardknock_chaos.studies.fixes.wording import abandonment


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
