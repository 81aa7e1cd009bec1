"""One recipe, laid out for the terminal."""

from rich.console import RenderableType

from hardknock_chaos.reports.model import recipes
from hardknock_chaos.reports.model.blocks import Lines
from hardknock_chaos.reports.terminal.problems import change_lines, labelled_lines
from hardknock_chaos.results import Recipe, RecipeCheck


def recipe_lines(recipe: Recipe | None, check: RecipeCheck | None) -> list[RenderableType]:
    if recipe is None:
        return []
    next_steps = Lines([recipes.next_step(check)] if check else [])
    return [*change_lines(recipes.change(recipe)), *labelled_lines(next_steps)]
