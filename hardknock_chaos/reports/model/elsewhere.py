"""The summary for a report's files, whose reader may have only their folder and a checkout."""

from dataclasses import replace

from hardknock_chaos.reports.model.blocks import LabelledLine, Lines, Section, Summary
from hardknock_chaos.reports.model.replays import had_uncommitted_changes
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.results import RecipeCheck, RunResult


def summarise_for_files(result: RunResult) -> Summary:
    """It says once where its commands work: after what next, or last if nothing needs doing."""
    summary = summarise(_seen_from_the_top(result))
    sections, lines = list(summary.sections), Lines([_directions(result)])
    if (last := len(summary.ranked("answer"))) and summary.answer.outcome != "held":
        sections.insert(last, Section("commands", "To run these commands", "answer", [lines]))
    else:
        sections.append(Section("commands", "To run these commands", "appendix", [lines]))
    return replace(summary, sections=sections)


def _seen_from_the_top(result: RunResult) -> RunResult:
    """The campaign is named from the top of its checkout, wherever the run was started."""
    if not (checkout := result.checkout):
        return result
    check = result.recipe_check and RecipeCheck.of(checkout.campaign, result.recipe_check.commit_first)
    wrote = result.wrote and [checkout.campaign, *result.wrote[1:]]
    return result.model_copy(update={"recipe_check": check, "wrote": wrote})


def _directions(result: RunResult) -> LabelledLine:
    checkout = result.checkout
    if not (checkout and checkout.commit):
        top = "the top of the repository" if checkout else "the folder where the run was started, or a copy"
        return LabelledLine("Where", f"Go to {top}. Put this report's folder anywhere inside it.")
    said = "Go to the top of your clone of the repository. Put this report's folder anywhere inside it. "
    if had_uncommitted_changes(result):
        said += "The run also had uncommitted changes. "
    said += "Check out the run's commit:"
    command = f"git checkout {checkout.commit}"
    if checkout.is_detached:
        command = f"git fetch origin {checkout.commit} && git checkout FETCH_HEAD"
    return LabelledLine("Where", said, command=command)
