"""What a claim covers, in words: which of the agent's steps, and whether the model was only replayed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hardknock_chaos.common.units import a_few_of, counted, ordinal
from hardknock_chaos.reports.wording.findings import in_words
from hardknock_chaos.results import Basis, Coverage, Envelope, MilderLevels, Point
from hardknock_chaos.results.base import ON_A_RECORDING, RECORDED

_OTHERS = {1: "the other one", 2: "the other two"}


def where_it_held(coverage: Coverage | None, faults: Sequence[Mapping[str, Any]] = ()) -> str:
    """The steps at which a claim held, after a space. `faults` have only the keys that the user typed."""
    if coverage is None or coverage.stepless:
        return ""
    if coverage.renewed_in_time:
        return ", by renewing them in time"
    if "ttl" in coverage.chosen and not coverage.struck:
        return ""
    if not coverage.steps:
        return " at its first matching step"
    if coverage.struck == coverage.steps:
        return f" at each of its {_all(coverage)}" if coverage.steps > 1 else f" at its only {coverage.calls}"
    where = f" at {coverage.struck} of its {_all(coverage)}"
    if coverage.only_step:
        where = f" at its {ordinal(coverage.only_step)} {coverage.calls}"
    if "ttl" in coverage.chosen:
        return f", meeting the 401{where}"
    keys = {f"`{key}: {fault[key]}`": None for key in coverage.chosen for fault in faults if key in fault}
    return where + (f", as {' and '.join(keys)} {'ask' if len(keys) > 1 else 'asks'}" if keys else "")


def where_it_broke(coverage: Coverage | None) -> str:
    """The step that broke, after a space. Empty if there is no one step to name."""
    if coverage is None or coverage.weakest is None or coverage.steps < 2:
        return ""
    call = f" ({coverage.weakest_call})" if coverage.weakest_call else ""
    return f" at its {ordinal(coverage.weakest)} {coverage.calls}{call}"


def the_others(coverage: Coverage) -> str:
    if coverage.others == coverage.steps - 1:
        return _OTHERS.get(coverage.others, f"the other {coverage.others}")
    return f"{coverage.others} of the other {coverage.steps - 1}"


def how_often_tried(coverage: Coverage) -> str:
    times = coverage.least_trials or 1
    return "only once" if times == 1 else f"only {times} times"


def limits_of_holding(coverage: Coverage | None) -> Iterator[str]:
    """The clauses that limit a claim to hold, so that it does not seem to say more than it does."""
    if coverage is None:
        return
    if coverage.renewed_in_time:
        yield "it met no 401, so its answer to one was not tried"
    elif not (coverage.steps or coverage.stepless):
        yield "no trial without faults showed its other steps, so none was tried"
    elif left := coverage.steps - coverage.struck:
        yield f"{counted(left, 'other was', 'others were')} not tried"
    if coverage.fails_together:
        yield "it failed with the fault at all of them in one trial"
    yield from skipped_calls(coverage)
    if coverage.findings:
        yield f"but it {' and '.join(map(in_words, coverage.findings))}"


def staying_under(held: Sequence[Point]) -> Iterator[str]:
    under, passes = sum(each.stayed_under for each in held), sum(each.successes for each in held)
    if 0 < under == passes:
        yield "it stayed under the limit, so its answer to going over was not tried"
    elif under:
        yield f"it stayed under the limit in {under} of those {passes} passes"


def untried(held: Sequence[Point]) -> Iterator[str]:
    yield from dict.fromkeys(clause for each in held for clause in each.untried)


def spot_checks(milder: MilderLevels | None, noun: str = "milder level") -> Iterator[str]:
    """A clause on the levels under a certified one, at which a dip may have gone unseen."""
    if milder is None:
        return
    those = f"the {noun} was" if milder.levels == 1 else f"{noun}s were"
    if milder.least_trials is None:
        yield f"{those} not tried"
    else:
        yield f"{those} only spot-checked" + (f", and {milder.untried} not tried" if milder.untried else "")


def skipped_calls(coverage: Coverage | None) -> Iterator[str]:
    if coverage and coverage.abandoned:
        yield f"passes without {a_few_of(coverage.abandoned)}, which never succeeded"


def script_went_on(*records: Point | Coverage | None) -> Iterator[str]:
    if any(each and each.script_went_on for each in records):
        yield "the scripted model went on after a tool failed, as a real one may not"


def abandoned_in(envelopes: Iterable[Envelope]) -> set[str]:
    return {call for each in envelopes if each.coverage for call in each.coverage.abandoned}


def recording(basis: Basis | None, *, holds: bool) -> Iterator[str]:
    if basis in RECORDED and holds:
        yield f"holds {ON_A_RECORDING}; how often the live model succeeds was not tested"
    elif basis in RECORDED:
        yield ON_A_RECORDING


def _all(coverage: Coverage) -> str:
    """Such as "3 tool calls to api". Only the first match is the noun: the user's names come after it."""
    return f"{coverage.steps} " + re.sub(r"\b(call|connection)\b", r"\1s", coverage.calls, count=1)
