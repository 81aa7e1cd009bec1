"""How the user can verify a run's recipes."""

import os
from collections.abc import Sequence
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.dojo.git import GitError
from hardknock_chaos.dojo.snapshots.source import repository_around
from hardknock_chaos.results import RecipeCheck, RunResult


def recipe_check(result: RunResult, campaign: Campaign, own_output: Sequence[Path]) -> RecipeCheck | None:
    """Blocks, as it asks git."""
    recipes = [*(each.recipe for each in result.findings), *(each.recipe for each in result.reflexes)]
    if campaign.source is not None or not any(recipes):
        return None
    try:
        commit_first = _is_uncommitted(campaign, own_output)
    except GitError:  # A run's results must not be lost for the sake of a hint.
        commit_first = None
    return RecipeCheck.of(os.path.relpath(campaign.file), commit_first)


def _is_uncommitted(campaign: Campaign, own_output: Sequence[Path]) -> bool:
    """Whether any file that may be the agent's differs from HEAD, or there is no HEAD."""
    cassettes = (each.cassette for each in campaign.services.values() if each.cassette)
    ours = [Path(each).resolve() for each in (campaign.file, *cassettes, *own_output)]
    folders = {campaign.folder.resolve(), Path(campaign.workspace.path or campaign.folder).resolve()}
    repositories = [each for each in map(repository_around, folders) if each and each.resolve("HEAD")]
    changed = (each.top / path for each in repositories for path in each.changes())
    return not repositories or any(not any(map(path.is_relative_to, ours)) for path in changed)
