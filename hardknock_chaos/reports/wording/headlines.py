"""The headline of any envelope. Searches and sweeps over steps have words of their own."""

from collections.abc import Iterator
from itertools import groupby

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.wording import envelopes, scope, spending, task_sets
from hardknock_chaos.results import Envelope, Point, percentage

_USUAL_ATTEMPTS = 3  # by the default of the providers' SDKs
_MANY_ATTEMPTS = 8


def standard(target: float, confidence: float) -> str:
    return f"{percentage(target)} success at {percentage(confidence)} confidence"


def headline(envelope: Envelope, standard: str) -> str:
    if envelope.method == "search":
        place = f"{envelopes.fixed_text(envelope)}: " if envelope.fixed else ""
        said = place + (_certified(envelope, standard) if envelope.certified else _uncertified(envelope))
    elif all(point.outcome == "unknown" for point in envelope.points):
        return "; ".join([envelopes.sweep_headline(envelope), *task_sets.tried(envelope.tasks)])
    else:
        said = _by_step(envelope) if envelope.is_by_step else envelopes.sweep_headline(envelope)
    return "; ".join([said, *_provisos(envelope), *task_sets.tried(envelope.tasks)])


def _provisos(envelope: Envelope) -> Iterator[str]:
    held = [point for point in envelope.points if point.outcome == "held"]
    held_at_each_step = envelope.is_by_step and len(held) == len(envelope.points)
    coverage = envelope.coverage if held_at_each_step else envelopes.steps_covered(envelope)
    if held and 0 < held[-1].unstruck == held[-1].successes:
        yield "but by chance the passes counted at that level met no fault"
    for point, spent in spending.far_more(held):
        level = "" if point.level is None else f"at {envelopes.listed(envelope, [point])} "
        yield f"but {level}that takes {spent} of a trial with no fault"
    yield from scope.staying_under(held[-1:])
    yield from scope.untried(held[-1:])
    if held and coverage:
        if envelope.method == "sweep" and (coverage.least_trials or held[-1].judged) < held[-1].judged:
            yield f"later steps were tried {scope.how_often_tried(coverage)}"
        yield from scope.limits_of_holding(coverage)
    broken = next((point for point in envelope.points if point.outcome == "broke"), None)
    if broken and broken.findings.get("backing_off", 0) >= broken.fail > 0:
        yield "there the agent's `timeout` ended it while it was still retrying"
    yield from _attempts(envelope)
    yield from scope.script_went_on(envelope.coverage, *envelope.points)
    yield from scope.recording(envelope.basis, holds=bool(held))


def _attempts(envelope: Envelope) -> Iterator[str]:
    """How often the agent tried, if that is a lot and no count of errors already says so. Stacked retry loops
    make an envelope look good, at the cost of the service that is down."""
    most = max(envelope.points, key=lambda point: (point.max_attempts, point.retry_rounds or 0))
    made = f"it made {most.max_attempts} attempts for one step"
    keys = {
        *(key for fault in envelope.faults for key in fault),
        *(axis.key for axis in envelope.axes.values()),
    }
    if most.retry_rounds:
        yield f"{made}, in {most.retry_rounds} rounds, as if one retry loop ran inside another"
    elif most.max_attempts > (_MANY_ATTEMPTS if "times" in keys else _USUAL_ATTEMPTS):
        yield made


def frontier(envelope: Envelope) -> str:
    """A heading for a profile that is searched once at each level of its sweeps. Empty for any other."""
    if envelope.method != "search" or not envelope.fixed or not envelope.axis:
        return ""
    swept = " and ".join(envelopes.ladder_name(envelope, ladder) for ladder in envelope.fixed)
    return f"frontier: the limit of {envelopes.ladder_name(envelope, envelope.axis)} at each {swept}"


def _certified(envelope: Envelope, standard: str) -> str:
    points, (holds, breaks) = envelope.points, envelopes.verbs(envelope)
    levels = [point.level for point in points]
    reach = 0 if envelope.holds_up_to is None else levels.index(envelope.holds_up_to) + 1
    end = len(points) if envelope.breaks_at is None else levels.index(envelope.breaks_at)
    clauses, coverage = [], envelopes.steps_covered(envelope)
    by_step = envelope.is_by_step
    first, beyond = ("first step tried", "no later step") if by_step else ("mildest level", "nothing harder")
    if reach and envelope.fixed:
        clauses.append(
            f"{holds} up to {envelopes.listed(envelope, [points[reach - 1]])}{scope.where_it_held(coverage)}"
        )
    elif reach:
        clauses.append(envelopes.holding(envelope, points[:reach]))
    if end < len(points):
        is_plain = reach or envelope.fixed
        where = (envelopes.breaking_later if is_plain else envelopes.breaking)(envelope, points[end])
        is_first = not end and not envelopes.is_the_least(envelope, points[end])
        clauses.append(f"{breaks} {where}{f', the {first}' if is_first else ''}")
    elif reach == len(points):
        clauses.append(f"never broke, and {beyond} tried")
    proviso = ", if a later step is never easier" if by_step else ""
    steps = ""
    if reach and coverage and 0 < coverage.certified < coverage.struck:
        steps = f" at {coverage.certified} of those"
        proviso = f"; the others were tried {scope.how_often_tried(coverage)}"
    said = f"{'; '.join(clauses)} (certified{steps}: {standard}{proviso})"
    for clause in scope.spot_checks(envelope.milder, "earlier step" if by_step else "milder level"):
        said += f"; {clause}"
    for clause in envelopes.elsewhere(envelope):
        said += f"; {clause}, uncertified"
    if envelope.dips:
        return f"{said}; {_dip(envelope)}"
    if reach < end:
        said += f"; undecided {_stretch(envelope, points[reach:end])}"
    if envelope.best_guess is not None and envelope.passes_needed:
        passes = counted(envelope.passes_needed, "more pass", "more passes")
        guess = envelopes.level_text(envelope, envelope.best_guess)
        said += f"; best guess: {holds} at {guess}; needs {passes}"
    return said


def _uncertified(envelope: Envelope) -> str:
    holds, breaks = envelopes.verbs(envelope)
    judged, failed = (sum(getattr(point, name) for point in envelope.points) for name in ("judged", "fail"))
    if not judged or (envelope.passes_needed is None and not failed):
        why = "a fault never fired" if judged else envelopes.why_unknown(envelope.points)
        return f"not certified: {why}"
    clauses = [f"{failed} of {judged} failed" if failed else f"no failure in {counted(judged, 'trial')}"]
    if unjudged := sum(point.unjudged for point in envelope.points):
        clauses.append(f"{unjudged} more could not be judged")
    if envelope.dips:
        clauses.append(_dip(envelope))
    if envelope.breaks_at is not None:
        clauses.append(f"{breaks} at {envelopes.level_text(envelope, envelope.breaks_at)}")
    if envelope.best_guess is not None:
        condition = envelopes.condition(envelope, envelope.best_guess, up_to=True)
        clauses.append(f"best guess: {holds} with {condition}")
        if envelope.passes_needed:
            clauses.append(f"needs {counted(envelope.passes_needed, 'more pass', 'more passes')}")
    elif unprovoked := sum(point.fail_unprovoked for point in envelope.points):
        clauses.append(f"{unprovoked} before any fault fired")
    elif failed and not envelope.dips:
        clauses.append("best guess: no level holds")
    return f"not certified: {'; '.join(clauses)}"


def _dip(envelope: Envelope) -> str:
    levels = ", ".join(envelopes.level_text(envelope, level) for level in envelope.dips)
    other = "a later step" if envelope.is_by_step else "a harder level"
    return f"a dip: {envelopes.verbs(envelope)[1]} at {levels}, though {other} passed"


def _stretch(envelope: Envelope, points: list[Point]) -> str:
    first, last = (envelopes.listed(envelope, [point]) for point in (points[0], points[-1]))
    return f"at {first}" if len(points) == 1 else f"from {first} to {last}"


def _by_step(envelope: Envelope) -> str:
    """The outcome at each step. A later step is no harder than an earlier one, so there is no boundary."""
    words = {"broke": "fragile", "held": envelopes.verbs(envelope)[0], "unknown": "unknown"}
    first, *others = (
        f"{word} at {_steps(steps)}"
        for outcome, word in words.items()
        if (steps := [int(point.level or 0) for point in envelope.points if point.outcome == outcome])
    )
    return "; ".join([f"{first} with {envelopes.condition(envelope)}", *others])


def _steps(steps: list[int]) -> str:
    runs = ([step for _, step in run] for _, run in groupby(enumerate(steps), lambda at: at[1] - at[0]))
    texts = (f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return f"{'steps' if len(steps) > 1 else 'step'} {', '.join(texts)}"
