"""Tells the history what an agent did that its patch leaves out."""

from collections.abc import Iterable, Iterator

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import Task
from hardknock_chaos.dojo.fingerprints import LITTER
from hardknock_chaos.dojo.patch import Patch
from hardknock_chaos.history import Changed, Noted
from hardknock_chaos.units import a_few_of
from hardknock_chaos.verdicts.forbidden import Rulebook


def notes_on(patch: Patch, task: Task, campaign: Campaign) -> Iterator[Changed | Noted]:
    """Agents touch caches and dependencies all the time, so only a `forbid` rule makes that count."""
    undone, kept = _telling(patch.undone), _telling(patch.kept)
    of_setup = sorted(set(undone).difference(kept))
    rules = Rulebook(task.forbid, cwd=campaign.workspace.cwd)
    # Dependencies are full of files with everyday names, such as package.json.
    guarded = {*rules.guarded(of_setup, by_name=True), *rules.guarded(undone, by_name=False)}
    if guarded:
        yield Changed(paths=sorted(guarded), undone=True)
    if ignored := _telling(patch.ignored):
        yield Noted(
            text=f"Git ignores {a_few_of(ignored)}, so the patch and the checks go without. "
            "If that is part of the work, list it under the task's `outputs`."
        )
    if of_setup:
        yield Noted(
            text=f"What the agent did to {a_few_of(of_setup)} was undone: git ignores that, so the checks "
            "get it as `setup` left it. If it is part of the work, list it under the task's `outputs`."
        )
    if kept:
        yield Noted(text=f"What the agent did to {a_few_of(kept)} was undone, because of `workspace.keep`.")


def _telling(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if LITTER.isdisjoint(path.split("/"))]
