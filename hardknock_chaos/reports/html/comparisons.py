"""Failing trials beside passing ones, as data for compare.js, within a budget of bytes and of work."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict
from functools import lru_cache
from itertools import islice, zip_longest

from markupsafe import Markup

from hardknock_chaos.analysis.side_by_side.counterparts import counterparts, needs_a_counterpart
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.reports.html.packing import packed
from hardknock_chaos.reports.model.side_by_side import ComparedTrial, side_by_side
from hardknock_chaos.reports.wording.commands import from_report
from hardknock_chaos.reports.wording.phrases import compare_command
from hardknock_chaos.reports.wording.side_by_side import NO_COUNTERPART, counterpart
from hardknock_chaos.results import RunResult, Trial

Loader = Callable[[str], Artifacts | None]
"""Gives a trial's artifacts by its id."""
_MAX_COMPARISONS = 500
_MAX_EVENTS = 300_000
"""Once this many have been aligned, only the trials that the page links to are still compared."""
_BATCH = 10


def tags(result: RunResult, load: Loader, linked: Collection[str], budget: int) -> Iterator[Markup]:
    """Every failing trial's counterpart, and then as many of their comparisons as fit."""
    failed = _by_need(result, linked)
    others = counterparts(result, failed)
    named = {
        id: [
            other.trial.id,
            f"Beside {counterpart(other)}.",
            from_report(compare_command(id, other.trial.id)),
        ]
        for id, other in others.items()
    }
    data = packed({"named": named, "none": NO_COUNTERPART})
    yield Markup('<script type="text/plain" id="counterparts">{}</script>\n').format(data)
    budget -= len(data)
    pairs = [(each, others[each.id].trial) for each in failed if each.id in others][:_MAX_COMPARISONS]
    views = _views(result, pairs, load, linked)
    while batch := dict(islice(views, _BATCH)):
        data = packed(batch)
        if (budget := budget - len(data)) < 0:
            break
        yield Markup('<script type="text/plain" data-compared="{}">{}</script>\n').format(
            " ".join(batch), data
        )


def _by_need(result: RunResult, linked: Collection[str]) -> list[Trial]:
    """The failing trials: those that the page links to, and then one of each kind in turn."""
    failed = filter(needs_a_counterpart, result.trials)
    kinds = grouped(failed, lambda it: (it.agent, it.profile, str(it.levels), it.cause)).values()
    in_turn = (trial for turn in zip_longest(*kinds) for trial in turn if trial)
    return sorted(in_turn, key=lambda each: each.id not in linked)


def _views(
    result: RunResult, pairs: list[tuple[Trial, Trial]], load: Loader, linked: Collection[str]
) -> Iterator[tuple[str, object]]:
    load_passed, events = lru_cache(maxsize=4)(load), 0
    for failed, passed in pairs:
        if events > _MAX_EVENTS and failed.id not in linked:
            return
        if (ours := load(failed.id)) and (theirs := load_passed(passed.id)):
            events += len(ours.history.events) + len(theirs.history.events)
            found = side_by_side(ComparedTrial(failed, ours, result), ComparedTrial(passed, theirs, result))
            yield failed.id, asdict(found)
