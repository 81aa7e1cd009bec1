"""The blocks that give recipes."""

from collections.abc import Iterator
from dataclasses import replace

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.reports.model.blocks import Block, CodeChange, LabelledLine, Lines, Section
from hardknock_chaos.reports.wording import recipes as wording
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.results import Recipe, RecipeCheck, RunResult

_MAX_BRIEF = 3


def change(recipe: Recipe, label: str = "Fix") -> CodeChange:
    return CodeChange(label, wording.introduction(recipe), recipe.change, wording.language_of(recipe))


def next_step(check: RecipeCheck) -> LabelledLine:
    return LabelledLine("Next", wording.how_to_verify(check), command=check.command)


def section(result: RunResult) -> Section:
    """For a run that does not lead with its problems."""
    changes = [replace(each, is_detail=at >= _MAX_BRIEF) for at, each in enumerate(_changes(result))]
    lines = [next_step(result.recipe_check)] if changes and result.recipe_check else []
    if changes[_MAX_BRIEF:]:
        said = f"All {len(changes)} recipes:"
        lines.insert(0, LabelledLine("More", said, command=show_command(result.run)))
    blocks: list[Block] = [*changes, *([Lines(lines)] if lines else [])]
    # A gate's failures are mostly those that its baseline has too.
    return Section("recipes", "Changes to try", "appendix" if result.gate else "evidence", blocks)


def _changes(result: RunResult) -> Iterator[CodeChange]:
    """Those of the findings, and then those of supported reflexes that no finding has."""
    wanted = [(each.agent, each.profiles, each.recipe) for each in result.findings if each.recipe]
    given = {(agent, recipe.client, recipe.name) for agent, _, recipe in wanted}
    wanted += [
        (each.agent, [each.profile], each.recipe)
        for each in result.reflexes
        if each.status == "supported"
        and each.recipe
        and (each.agent, each.recipe.client, each.recipe.name) not in given
    ]
    has_several_agents = len({each.agent for each in result.trials}) > 1
    for (agent, _), own in grouped(wanted, lambda each: (each[0], each[2].change)).items():
        profiles = a_few_of(list(dict.fromkeys(name for _, names, _ in own for name in names)))
        yield change(own[0][2], f"{agent} under {profiles}" if has_several_agents else f"Under {profiles}")
