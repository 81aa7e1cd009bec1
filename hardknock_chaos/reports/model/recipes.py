"""The blocks that give recipes."""

from collections.abc import Iterator

from hardknock_chaos.reports.model.blocks import CodeChange, LabelledLine
from hardknock_chaos.reports.wording import recipes as wording
from hardknock_chaos.results import Recipe, RecipeCheck, RunResult


def change(recipe: Recipe, label: str = "Fix") -> CodeChange:
    return CodeChange(label, wording.introduction(recipe), recipe.change, wording.language_of(recipe))


def next_step(check: RecipeCheck) -> LabelledLine:
    return LabelledLine("Then", wording.how_to_verify(check), command=check.command)


def of_reflexes(result: RunResult) -> Iterator[CodeChange]:
    """Those of the supported reflexes, unless a finding has the same recipe."""
    given = {(each.agent, each.recipe.client, each.recipe.name) for each in result.findings if each.recipe}
    for each in result.reflexes:
        if each.status == "supported" and each.recipe and not each.stale:
            if (key := (each.agent, each.recipe.client, each.recipe.name)) not in given:
                yield change(each.recipe, f"Fix for {each.profile}")
            given.add(key)
