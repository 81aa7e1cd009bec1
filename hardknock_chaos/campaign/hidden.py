"""What keeps the graders from the agent: the paths of the workspace that it never gets."""

from collections.abc import Iterable
from pathlib import Path

from hardknock_chaos.campaign.needs import files_of
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import Task


def hidden_from(task: Task, campaign: Campaign) -> tuple[str, ...]:
    """Relative to the workspace: the task's `hidden`, its files and the campaign itself."""
    own = [path for each in (campaign.file, *files_of(task, campaign)) for path in (each, each.resolve())]
    return _with_hidden(own, task, campaign)


def listed_as_hidden(task: Task, campaign: Campaign) -> tuple[str, ...]:
    """Those that the task itself lists, which takes no look at the disk."""
    return _with_hidden(task.files or (), task, campaign)


def _with_hidden(paths: Iterable[Path], task: Task, campaign: Campaign) -> tuple[str, ...]:
    root = campaign.workspace.path
    inside = [path.relative_to(root).as_posix() for path in paths if root and root in path.parents]
    return tuple(dict.fromkeys([*task.hidden, *inside]))
