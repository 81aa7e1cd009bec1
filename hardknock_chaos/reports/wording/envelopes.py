"""An envelope in plain words, which speak only of the levels that were tried."""

from collections.abc import Iterable
from typing import Literal

from hardknock_chaos.common.units import counted
from hardknock_chaos.faults import registry
from hardknock_chaos.reports.wording import scope
from hardknock_chaos.reports.wording.faults import describe, fault_class
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.results import Counts, Coverage, Envelope, Level, Levels, Point

Outcome = Literal["held", "broke", "unknown"]

_LARGEST_RATIO = 10
_LONG_WAIT_MS = 5000


def level_text(envelope: Envelope, level: Level, ladder: str | None = None) -> str:
    axis = envelope.axes.get(ladder or envelope.axis or "")
    return axis.text(level) if axis else f"{level:.12g}"


def ladder_name(envelope: Envelope, ladder: str) -> str:
    """The ladder's key, after its kind of fault if another ladder has the same key."""
    key = ladder.partition(".")[2]
    if sum(axis.key == key for axis in envelope.axes.values()) > 1:
        return f"{envelope.axes[ladder].kind} {key}"
    return "step" if key == "at" else key


def fixed_text(envelope: Envelope, levels: Levels | None = None) -> str:
    """Ladders with their levels: by default, those that the envelope keeps fixed."""
    named = (levels or envelope.fixed).items()
    return ", ".join(f"{ladder_name(envelope, name)} {level_text(envelope, at, name)}" for name, at in named)


def place(envelope: Envelope) -> str:
    """The profile, with the levels at which its other ladders stand."""
    return f"{envelope.profile} ({fixed_text(envelope)})" if envelope.fixed else envelope.profile


def tally(counts: Counts) -> str:
    others = {"slow": counts.degraded, "inconclusive": counts.inconclusive, "in error": counts.error}
    asides = ", ".join(f"{count} {name}" for name, count in others.items() if count)
    share = f"{counts.successes}/{counts.judged}" if counts.judged else "?"
    return f"{share} ({asides})" if asides else share


def hardest_held(envelope: Envelope) -> Point | None:
    return next((each for each in envelope.points[::-1] if each.outcome == "held" and each.successes), None)


def recovery_and_slowdown(envelope: Envelope) -> tuple[str, str]:
    """The two figures at the hardest level that held. Each is empty if it was not measured."""
    if (point := hardest_held(envelope)) is None:
        return "", ""
    return "" if point.recovery_ms is None else duration(point.recovery_ms), slowdown(point)


def slowdown(point: Point) -> str:
    if point.slowdown is None:
        return ""
    # Against a control of milliseconds, a ratio would say nothing of a wait of minutes.
    added_ms = (point.duration_ms or 0) * (1 - 1 / max(point.slowdown, 1))
    is_a_long_wait = point.slowdown >= _LARGEST_RATIO and added_ms >= _LONG_WAIT_MS
    return f"+{duration(added_ms)}" if is_a_long_wait else f"{point.slowdown:.1f}x"


def steps_covered(envelope: Envelope) -> Coverage | None:
    """The coverage to put into words. None if a ladder is over steps, as the sentence then names them."""
    return None if any(axis.key == "at" for axis in envelope.axes.values()) else envelope.coverage


def outcome(envelope: Envelope) -> Outcome:
    outcomes = {point.outcome for point in envelope.points}
    if envelope.method == "search" and not envelope.certified:
        outcomes.add("unknown")
    return "broke" if "broke" in outcomes else "held" if outcomes == {"held"} else "unknown"


def shown_outcome(envelope: Envelope) -> str:
    """`outcome`, or `degraded` if it held only slowly."""
    is_slow = outcome(envelope) == "held" and any(point.degraded for point in envelope.points)
    return "degraded" if is_slow else outcome(envelope)


def level_outcome(point: Point) -> str:
    """The point's outcome; or `untried`, whatever a search infers of it; or `degraded`, if it held slowly."""
    if not point.ran:
        return "untried"
    return "degraded" if point.outcome == "held" and point.degraded else point.outcome


def sweep_headline(envelope: Envelope) -> str:
    if not any(point.outcome != "unknown" for point in envelope.points):
        is_idle = not envelope.exercised and not any(point.fail for point in envelope.points)
        return f"unknown: {'a fault never fired' if is_idle else why_unknown(envelope.points)}"
    if envelope.axis is not None:
        return "; ".join(_ladder_clauses(envelope))
    (point,) = envelope.points
    unjudged = f", {point.unjudged} not judged" if point.unjudged else ""
    counts = f"({point.successes}/{point.judged} pass{unjudged})"
    if point.outcome == "broke":
        return "; ".join([f"{verbs(envelope)[1]} {breaking(envelope, point)} {counts}", *elsewhere(envelope)])
    where = scope.where_it_held(steps_covered(envelope), envelope.faults)
    return f"{verbs(envelope)[0]} with {condition(envelope, says_steps=bool(where))}{where} {counts}"


def verbs(envelope: Envelope) -> tuple[str, str]:
    if envelope.has_uncaught_errors:
        return "stops on an uncaught error", "fails to stop"
    return ("ends cleanly", "fails to stop cleanly") if envelope.expect == "stop" else ("holds", "breaks")


def why_unknown(points: list[Point]) -> str:
    if unjudged := sum(point.unjudged for point in points):
        ran = unjudged + sum(point.judged for point in points)
        if unjudged == ran:
            return "no trial could be judged"
        return f"{unjudged} of {ran} trials could not be judged"
    if unprovoked := sum(point.fail_unprovoked for point in points):
        return f"{counted(unprovoked, 'trial')} failed before any fault fired"
    if any(point.judged for point in points):
        return "too few trials to tell"
    if any("not_exercised" in point.findings for point in points):
        return "a fault never fired"
    return "no trial could be judged" if any(point.ran for point in points) else "no trial ran"


def _ladder_clauses(envelope: Envelope) -> list[str]:
    points, (holds, breaks) = envelope.points, verbs(envelope)
    levels = [point.level for point in points]
    reach = levels.index(envelope.holds_up_to) + 1 if envelope.holds_up_to in levels else 0
    beyond = points[reach:]
    broken = next((point for point in beyond if point.level == envelope.breaks_at), None)
    axis = envelope.axes.get(envelope.axis or "")
    eases = axis is not None and registry.eases(axis, [level or 0 for level in levels])
    # Where all held, the harshest is the one to name.
    held = points[::-1] if eases and not beyond else points[:reach]
    clauses = [holding(envelope, held)] if reach else []
    if broken and reach == 1 and _is_off(envelope, points[0]):
        clauses.append(f"{breaks} {breaking(envelope, broken)}")
    elif broken and reach:
        clauses.append(f"{breaks} {breaking_later(envelope, broken)}")
    elif broken:
        is_mildest = broken is points[0] and not eases and not is_the_least(envelope, broken)
        aside = ", the mildest level tried" if is_mildest else ""
        clauses.append(f"{breaks} {breaking(envelope, broken)}{aside}")
    elif not beyond:
        clauses[0] += "; nothing harder tried"
    clauses += elsewhere(envelope)
    before = beyond[: beyond.index(broken)] if broken else beyond
    dipped = [point for point in points[:reach] + before if point.outcome == "broke"]
    for words, those in (
        (f"{breaks} at", dipped),
        ("unknown at", [point for point in before if point.outcome == "unknown"]),
        (f"yet {holds} at" if clauses else f"{holds} at", [p for p in beyond if p.outcome == "held"]),
    ):
        if those:
            unjudged = sum(point.unjudged for point in those)
            aside = f" ({counted(unjudged, 'trial')} not judged)" if unjudged else ""
            clauses.append(f"{words} {listed(envelope, those)}{aside}")
    return clauses


def elsewhere(envelope: Envelope) -> list[str]:
    """How the other steps did, if a later one is the weakest."""
    coverage = steps_covered(envelope)
    if coverage is None or not coverage.others or (coverage.weakest or 1) == 1:
        return []
    level, verb, others = coverage.others_hold_to, verbs(envelope)[0], scope.the_others(coverage)
    if level is None:
        return [f"{verb} at {others}"]
    if _status_counted(envelope) and envelope.expect == "recover":
        return [f"survives {level:.0f} at {others}"]
    return [f"at {others}, it {verb} with {level_text(envelope, level)}"]


def listed(envelope: Envelope, points: Iterable[Point]) -> str:
    return ", ".join(level_text(envelope, point.level) for point in points if point.level is not None)


def holding(envelope: Envelope, held: list[Point]) -> str:
    last, errors = held[-1], _errors_in_a_row(envelope, held[-1])
    where = scope.where_it_held(steps_covered(envelope), envelope.faults)
    if _is_off(envelope, last) and len(envelope.faults) == 1:
        words, where = "holds with the fault off", ""
    elif errors and envelope.expect == "recover":
        words = f"survives {errors}"
    else:
        faults = condition(envelope, last.level, up_to=len(held) > 1, says_steps=bool(where))
        words = f"{verbs(envelope)[0]} with {faults}"
    failures, unjudged = (sum(getattr(point, key) for point in held) for key in ("fail", "unjudged"))
    ran = unjudged + sum(point.judged for point in held)
    asides = [
        f"{count} of {ran} {what}"
        for count, what in ((failures, "failed"), (unjudged, "not judged"))
        if count
    ]
    return words + where + (f" ({', '.join(asides)})" if asides else "")


def _is_off(envelope: Envelope, point: Point) -> bool:
    return point.level == 0 and (envelope.axis or "").endswith((".times", ".probability"))


def breaking(envelope: Envelope, point: Point) -> str:
    where = scope.where_it_broke(steps_covered(envelope))
    if errors := _errors_in_a_row(envelope, point):
        return f"with {errors}{where}" if where else f"at {errors}"
    return f"with {condition(envelope, point.level, says_steps=bool(where))}{where}"


def breaking_later(envelope: Envelope, point: Point) -> str:
    """Where it broke, for a sentence whose first clause has already named the faults."""
    coverage, level = steps_covered(envelope), f"at {listed(envelope, [point])}"
    is_later = coverage and (coverage.weakest or 1) > 1 and coverage.chosen in ([], ["until"])
    return f"{level},{scope.where_it_broke(coverage)}" if is_later else level


def is_the_least(envelope: Envelope, point: Point) -> bool:
    """Whether the point is a single error at a named step, so that "the mildest level" need not be said."""
    return point.level == 1 and bool(
        _errors_in_a_row(envelope, point) and scope.where_it_broke(steps_covered(envelope))
    )


def _errors_in_a_row(envelope: Envelope, point: Point) -> str | None:
    """Such as "2 consecutive 429s", if the ladder counts errors and every trial met them all on one step."""
    status = _status_counted(envelope)
    if not (status and point.level and (point.max_streak or 0) >= point.level):
        return None
    return f"a single {status}" if point.level == 1 else f"{point.level:.0f} consecutive {status}s"


def _status_counted(envelope: Envelope) -> int | None:
    """The status of the errors that the ladder counts. None with several faults, whose errors may mix."""
    if envelope.axis != "0.times" or len(envelope.faults) != 1 or envelope.fixed:
        return None
    (fault,) = envelope.faults
    return fault_class(fault["kind"]).status_of(fault)


def condition(
    envelope: Envelope, level: Level | None = None, *, up_to: bool = False, says_steps: bool = False
) -> str:
    """The profile's faults, with their ladders at one level. With `says_steps`, the caller names steps."""
    faults = [dict(fault) for fault in envelope.faults]
    if says_steps and len(faults) == 1:
        faults = [{key: value for key, value in faults[0].items() if key not in ("at", "until")}]
    unplaced = []
    for ladder, value in envelope.levels_at(level).items():
        position, _, key = ladder.partition(".")
        text = level_text(envelope, value, ladder)
        if up_to and ladder == envelope.axis and _rises(envelope):
            text = f"up to {text}"
        if position.isdigit() and int(position) < len(faults):
            faults[int(position)][key] = text
        else:
            unplaced.append(f"{ladder} {text}")
    return " and ".join([*map(describe, faults), *unplaced]) or "these faults"


def _rises(envelope: Envelope) -> bool:
    """Whether "up to" suits the ladder: its levels are amounts, and they rise."""
    levels = [point.level or 0 for point in envelope.points]
    return levels == sorted(levels) and not (envelope.axis or "").endswith(
        (".at", ".status", ".after", ".after_events", ".ttl", ".concurrent")
    )
