"""Merging two records of one reflex, as when two runs test it at once. No pair of either is lost."""

from collections.abc import Collection
from itertools import takewhile

from hardknock_chaos.results import Comparison, Reflex
from hardknock_chaos.studies.counts import median_or_none
from hardknock_chaos.studies.fixes.pairs import extended
from hardknock_chaos.studies.fixes.wording import described

_OF_THE_LATEST_PAIRS = ("obstacle", "levels", "faults", "placement")


def merged(stored: Reflex, fresh: Reflex) -> Reflex:
    """The merged reflex. Merging can take support away but never gives it, and never arms a reflex."""
    records = {record.check: record for record in stored.comparisons}
    for record in fresh.comparisons:
        records[record.check] = _joined(records[record.check], record) if record.check in records else record
    comparisons = list(records.values())
    knows_no_more = stored.comparisons and comparisons == stored.comparisons
    base = fresh if fresh.comparisons or not stored.comparisons else stored
    leader = stored if knows_no_more else base
    status, reason = leader.status, leader.reason
    against = [record for record in comparisons if record.outcome in ("harms", "no_gain")]
    open_ones = [record for record in comparisons if record.is_in_doubt]
    if against:
        status, reason = "contradicted", described(against[0])
    elif open_ones:
        status, reason = "undecided", described(open_ones[0])
    elif stored.status == "supported" and all(record.outcome != "undecided" for record in comparisons):
        status = "supported"
    is_supported = status == "supported"
    changes = {
        "status": status,
        "reason": " ".join(map(described, comparisons)) if is_supported else reason,
        "armed": stored.armed and is_supported,
        "comparisons": comparisons,
        "rivals": max(stored.rivals, fresh.rivals),
        "recipe": fresh.recipe or stored.recipe,
        "after": (fresh.after or stored.after) if is_supported else None,
        "added_ms": median_or_none(pair.added_ms for pair in records["gain"].pairs) if records else None,
    }
    return base.model_copy(update=changes)


def _joined(stored: Comparison, fresh: Comparison) -> Comparison:
    seen = {pair.treated for pair in stored.pairs}
    new = [pair for pair in fresh.pairs if pair.treated not in seen]
    own = {pair.treated for pair in fresh.pairs}
    unknown_to_fresh = [pair for pair in stored.pairs if pair.treated not in own]
    harm = (fresh.harm, fresh.harm_in) if fresh.harm and fresh.harm_in else None
    joined = extended(stored, new, [fresh.outcome], harm)
    if new:
        joined = joined.model_copy(update={key: getattr(fresh, key) for key in _OF_THE_LATEST_PAIRS})
    # One record's "no harm" does not stand against a failure that only the other saw.
    is_open = any(
        record.outcome == "undecided" and any(pair.may_be_a_loss for pair in only_its)
        for record, only_its in ((fresh, new), (stored, unknown_to_fresh))
    )
    if joined.outcome == "no_harm" and is_open:
        return joined.model_copy(update={"outcome": "undecided"})
    return joined


def as_first_known(reflex: Reflex, own: Collection[str]) -> Reflex:
    """The reflex as it was before the trials `own`, which a resumed run will read again.

    A contradicted reflex is not tested again, so it keeps all its pairs.
    """
    if reflex.status == "contradicted":
        return reflex
    comparisons = []
    for record in reflex.comparisons:
        before = list(takewhile(lambda pair: pair.treated not in own, record.pairs))
        comparisons.append(extended(record.model_copy(update={"pairs": []}), before, [], None))
    return reflex.model_copy(update={"comparisons": comparisons})
