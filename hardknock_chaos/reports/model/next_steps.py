"""What the reader should do next: the fixes, and then the commands."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from hardknock_chaos.analysis.side_by_side.counterparts import counterparts
from hardknock_chaos.reports.model import baselines, recipes, scan
from hardknock_chaos.reports.model.blocks import Block, LabelledLine, Lines, Section
from hardknock_chaos.reports.model.problems import Problems
from hardknock_chaos.reports.wording.phrases import compare_command
from hardknock_chaos.reports.wording.recipes import arm_command
from hardknock_chaos.reports.wording.side_by_side import NO_COUNTERPART, relation
from hardknock_chaos.results import RunResult


def section(result: RunResult, found: Problems) -> Section:
    fixes = [*found.fixes(), *recipes.of_reflexes(result)]
    has_recipe = any(not isinstance(each, Lines) for each in [*fixes, *found.fixes("evidence")])
    check = result.recipe_check if has_recipe else None
    steps = [
        *_comparison(result, found),
        *([recipes.next_step(check)] if check else []),
        *_reflexes(result),
        *scan.next_steps(result, has_problems=bool(found.all), has_check=check is not None),
        *_of_a_gate(result),
    ]
    return Section(
        "next", "What next", "answer", [*_joined([*fixes, Lines(steps)]), *baselines.next_steps(result)]
    )


def _comparison(result: RunResult, found: Problems) -> Iterator[LabelledLine]:
    """The worst problem's trial, and the passing one to read beside it."""
    if result.kind in ("replay", "scan"):  # A replay has one trial, and a scan's screen is full.
        return
    for failed in (problem.examples[0] for problem in found.leading[:1]):
        if other := counterparts(result, [failed]).get(failed.id):
            said = f"The failure, and a trial {relation(other)}:"
            command = compare_command(failed.id, other.trial.id)
            yield LabelledLine("Compare", said, command=command, compared=failed.id)
        else:
            yield LabelledLine("Compare", NO_COUNTERPART)


def _reflexes(result: RunResult) -> Iterator[LabelledLine]:
    """How to put the first supported reflex to work. The others' evidence says the same of them."""
    usable = [each for each in result.reflexes if each.status == "supported" and not each.stale]
    for reflex in [each for each in usable if not each.recipe or result.kind == "verify"][:1]:
        name = reflex.agent if any(each.agent != reflex.agent for each in result.controls) else "your agent"
        said = f"For {reflex.profile}, the reflex needs no change to the code: run {name} under `guard`"
        if reflex.armed:
            yield LabelledLine("Use", f"{said}. It is armed.")
        else:
            yield LabelledLine("Use", f"{said}, after arming it:", command=arm_command(reflex))


def _of_a_gate(result: RunResult) -> Iterator[LabelledLine]:
    if result.gate and result.gate.regressions:
        said = "Undo the change that caused this or, if it is meant, record the baseline again."
        yield LabelledLine("Decide", said)


def _joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Lines that follow one another share their columns."""
    for are_lines, run in groupby(blocks, lambda each: isinstance(each, Lines)):
        if not are_lines:
            yield from run
        elif items := [item for each in run if isinstance(each, Lines) for item in each.items]:
            yield Lines(items)
