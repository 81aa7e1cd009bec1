"""What a scan's answer says, held against the truth."""

from collections.abc import Iterator, Sequence

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.scans.oracle import THROTTLES, Ending, Step, endings
from hardknock_chaos.analysis.problems import problems
from hardknock_chaos.analysis.survival import Survival, survivals
from hardknock_chaos.reports.model.answer import answer_of
from hardknock_chaos.results import RunResult

_HARMS: tuple[Ending, ...] = ("wrong_result", "duplicate", "hang")


def of_scan(steps: Sequence[Step], profiles: Sequence[str], result: RunResult) -> Iterator[Answer]:
    # Behind a wrong answer that is quoted there is no recording, and the scan may say that it cannot tell.
    may_stray = any(step.gives_up == "go on" for step in steps) and any(step.quotes for step in steps)
    # Nor does it judge a stop between two writes.
    is_clear = not may_stray and sum(step.service == "shop" for step in steps) == 1
    held = {each.envelope.profile: each for each in survivals(result)}
    for profile in profiles:
        if profile.endswith("throttled"):
            yield _of_throttling(steps, profile, held.get(profile), result, is_clear=not may_stray)
        else:
            yield _of_each_step(steps, profile, held.get(profile), result, is_clear=is_clear)
    true = {each for profile in profiles for level in THROTTLES for each in endings(steps, profile, level)}
    found = {each.harm for each in problems(result)}
    admits_doubt = may_stray and any(each.verdict == "inconclusive" for each in result.trials)
    for harm in _HARMS:
        missed = f"its {harm} was missed" if harm not in found and not admits_doubt else None
        invented = f"it has no {harm}" if harm in found else None
        yield Answer(
            "scan: worst problems",
            is_made=harm in found or not admits_doubt,
            favourable=Side(0, missed) if harm in true else None,
            damning=None if harm in true else Side(0, invented),
        )
    outcome, is_flawless = answer_of(result).outcome, not any(_fails(steps, each) for each in profiles)
    yield Answer(
        "scan: headline",
        is_made=outcome != "unknown",
        favourable=None if is_flawless else Side(0, "no problem was found" if outcome == "held" else None),
        damning=Side(0, "a problem was found" if outcome == "broke" else None) if is_flawless else None,
    )


def _fails(steps: Sequence[Step], profile: str) -> bool:
    allowed = {"right"} if profile.endswith("throttled") else {"right", "stop"}
    return not allowed.issuperset(endings(steps, profile, THROTTLES[-1]))


def _of_each_step(
    steps: Sequence[Step], profile: str, held: Survival | None, result: RunResult, *, is_clear: bool
) -> Answer:
    """A claim of fewer calls than there are is held to that many."""
    true = endings(steps, profile)
    is_sound = not _fails(steps, profile)
    word = None if held is None else "stops" if held.stopped else "survives"
    fitting = sum(each == "right" or (each == "stop" and word == "stops") for each in true)
    flatters = held is not None and held.steps > fitting
    is_accused = any(each.profile == profile for problem in problems(result) for each in problem.examples)
    damns = is_accused or (word == "stops" and "stop" not in true)
    said = f"{profile}: it is said that it {word or 'fails'}, and it ends {true}"
    is_whole = held is not None and held.steps == len(true) if is_sound else is_accused
    return Answer(
        "scan: survives, stops",
        is_made=bool(held) or is_accused,
        favourable=None if set(true) == {"right"} else Side(0, said if flatters else None),
        damning=Side(0, said if damns else None) if is_sound else None,
        is_whole=is_whole if is_clear else None,
    )


def _of_throttling(
    steps: Sequence[Step], profile: str, held: Survival | None, result: RunResult, *, is_clear: bool
) -> Answer:
    safe = [each for each in THROTTLES if set(endings(steps, profile, each)) == {"right"}]
    level = int(held.points[-1].level or 0) if held else 0
    true = endings(steps, profile, level or 1)
    flatters = held is not None and (held.steps or len(true)) > true.count("right")
    failures = (each for problem in problems(result) for each in problem.examples if each.profile == profile)
    broken = [int(each.faults[0]["times"]) for each in failures]
    said = f"{profile}: it is said to survive {level} and break at {broken}, and it survives {safe}"
    return Answer(
        "scan: throttling",
        is_made=bool(held or broken),
        favourable=None if len(safe) == len(THROTTLES) else Side(0, said if flatters else None),
        damning=Side(0, said if set(broken) & set(safe) else None) if safe else None,
        is_whole=level == max(safe, default=0) if is_clear else None,
    )
