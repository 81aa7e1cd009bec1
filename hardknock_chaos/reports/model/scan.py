"""A scan's answer: the problems, worst first, then what held, what is unknown and what to do next."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.analysis import survival
from hardknock_chaos.analysis.problems import AgentProblem, problems, under_faults
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.model import recipes
from hardknock_chaos.reports.model.blocks import LabelledLine, Lines, ProblemEntry, ProblemList, Section
from hardknock_chaos.reports.wording import advice, scan
from hardknock_chaos.reports.wording import problems as wording
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.reports.wording.recipes import arm_command
from hardknock_chaos.results import Recipe, RunResult, Trial

DETAILS = (
    "unjudged_trials",
    "beyond_the_recording",
    "needs_live_model",
    "nothing_holds",
    "fault_fell_short",
    "reflexes_not_tested",
)
"""The caveats that say again, for one profile, what the answer says for all, or that limit no claim."""


def leads_with_problems(result: RunResult) -> bool:
    """True of a scan, and of a later run of the campaign that it left, so that the two read alike."""
    is_scanned = len(result.controls) == 1 and any("like_control" in each.checks for each in result.contracts)
    only_sweeps = {each.method for each in result.envelopes} == {"sweep"}
    only_maps = result.kind == "run" and only_sweeps and not (result.requirements or result.candidates)
    return result.kind == "scan" or (is_scanned and only_maps)


def verdict(result: RunResult) -> tuple[str, str, str | None]:
    """The outcome, the headline, and a doubt that must follow it."""
    found, trials = problems(result), survival.tested(under_faults(result))
    unjudged, undecided = _unjudged(result), _undecided(result)
    doubt = None
    if unjudged:
        doubt = f"{len(unjudged)} of {counted(len(trials), 'trial')} with faults could not be judged"
    elif undecided:
        doubt = f"{counted(len(undecided), 'profile')} had no result"
    elif any(each.fail for each in result.controls):
        doubt = "it also failed with no fault"
    elif result.unreached:
        doubt = "not all that it calls could be tested"
    if found:
        return "broke", f"Found {wording.tally(found)}.", doubt and f"There may be more: {doubt}."
    if not trials:
        return "unknown", "No answer: no fault was tried.", None
    if 2 * len(unjudged) >= len(trials):
        return "unknown", f"No answer: {doubt}.", None
    if doubt:
        return "unknown", f"No full answer: {doubt}; the rest showed no problem.", None
    steps = survival.steps_covered(result)
    gap = f"Only {steps.calls_struck} of its {steps.calls} calls met a fault."
    headline = f"No problem found in {counted(len(trials), 'trial')} with faults."
    return "held", headline, gap if steps.calls_struck < steps.calls else None


def sections(result: RunResult) -> Iterator[Section]:
    found = problems(result)
    numbers: dict[str, int] = {}
    entries = [_entry(result, each, number, numbers) for number, each in enumerate(found, 1)]
    yield Section(
        "problems", "Problems, worst first", "answer", [ProblemList(entries, result.run)] if found else []
    )
    rest = [*_unknown(result), *_held(result)]
    yield Section("outcomes", "The other faults" if found else "The faults", "answer", _block(rest))
    yield Section("scanned", "About this scan", "answer", _block([*_about(result, found)]))


def _block(lines: Sequence[LabelledLine]) -> list[Lines]:
    return [Lines(lines)] if lines else []


def _entry(result: RunResult, problem: AgentProblem, number: int, numbers: dict[str, int]) -> ProblemEntry:
    """`numbers` has, by a recipe's lines, the problem under which they are given. It is added to."""
    steps = next((each.steps for each in result.trials if each.purpose == "control" and each.succeeded), {})
    own = _recipes(result, problem)
    changes, said = [], []
    for recipe in filter(None, own):
        if numbers.setdefault(recipe.change, number) == number:
            changes.append(recipes.change(recipe))
        else:
            said.append(f"Try the lines under {numbers[recipe.change]}.")
    if not (own and all(own)):
        general = advice.advice(problem, [each.name for each in result.services if each.writes])
        said.append(f"For the other calls: {general}" if any(own) else general)
    return ProblemEntry(
        title=wording.title(problem, steps),
        cause=wording.cause(problem),
        fix=" ".join(dict.fromkeys(said)),
        changes=changes,
        # Beneath a recipe, it must not read as said of those lines.
        verified=[f"as a reflex, {each}" if any(own) else each for each in advice.verified(problem)],
        trial=problem.examples[0].id,
        is_grave=problem.harm != "failure",
    )


def _recipes(result: RunResult, problem: AgentProblem) -> list[Recipe | None]:
    examples = {each.id for each in problem.examples}
    return [each.recipe for each in result.findings if each.trials[0] in examples]


def _unjudged(result: RunResult) -> list[Trial]:
    """With those that failed before any fault fired, which say nothing of the fault."""
    trials = survival.tested(under_faults(result))
    return [each for each in trials if not (each.succeeded or (each.judged and each.faults_fired))]


def _undecided(result: RunResult) -> list[str]:
    return list(dict.fromkeys(each.profile for each in survival.undecided(result)))


def _unknown(result: RunResult) -> Iterator[LabelledLine]:
    causes = grouped(_unjudged(result), lambda each: each.cause)
    for cause, trials in sorted(causes.items(), key=lambda each: each[0] == scan.TOLD_THE_MODEL):
        command = None if cause == scan.TOLD_THE_MODEL else show_command(trials[0].id)
        yield LabelledLine("Not judged", scan.unjudged(trials), "unknown", command, trials[0].id)
    if profiles := _undecided(result):
        text = f"{a_few_of(profiles)}: the fault never fired, or too few trials ran."
        yield LabelledLine("No result", text, "unknown")


def _held(result: RunResult) -> Iterator[LabelledLine]:
    survivals = sorted(survival.survivals(result), key=lambda each: not each.stopped)
    for stopped, alike in grouped(survivals, lambda each: each.stopped).items():
        services = grouped(alike, lambda each: wording.service_of(each.trials[0]))
        lists = [f"{service}: {scan.survived(own)}." for service, own in services.items()]
        if stopped:
            yield LabelledLine("Stops", " ".join([scan.stops(alike), *lists]))
        else:
            yield from (LabelledLine("Survives", each, "held") for each in lists)


def _about(result: RunResult, found: Sequence[AgentProblem]) -> Iterator[LabelledLine]:
    if result.services:
        yield LabelledLine("Found", scan.found(result.services))
    yield from (LabelledLine("Not reached", each, "unknown") for each in result.unreached)
    if (steps := survival.steps_covered(result)).calls:
        yield LabelledLine("Covered", scan.covered(steps))
    yield LabelledLine("Not shown", scan.not_shown(result))
    if result.wrote:
        yield LabelledLine("Wrote", wording.in_a_row(result.wrote))
    check = result.recipe_check if any(each.recipe for each in result.findings) else None
    if check:
        yield recipes.next_step(check)
    without_recipe = (each for each in found if not any(_recipes(result, each)))
    if reflex := next((reflex for each in without_recipe for reflex, _ in each.verified), None):
        yield LabelledLine("Next", "Arm a verified reflex, for `guard`:", command=arm_command(reflex))
    if result.wrote and not check:
        purpose, command = scan.run_again(result.wrote[0], has_problems=bool(found))
        yield LabelledLine("Next", purpose, command=command)
    if result.wrote and survival.survivals(result):
        purpose, command = scan.keep_what_holds(result.wrote[0])
        yield LabelledLine("Next", purpose, command=command)
