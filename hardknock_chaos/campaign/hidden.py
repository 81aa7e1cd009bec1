"""What keeps the graders from the agent: the paths of the workspace that it never gets."""

from hardknock_chaos.campaign.needs import files_of
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import Task


def hidden_from(task: Task, campaign: Campaign) -> tuple[str, ...]:
    """Relative to the workspace: the task's `hidden`, its files and the campaign itself."""
    own = [path for each in (campaign.file, *files_of(task, campaign)) for path in (each, each.resolve())]
    root = campaign.workspace.path
    inside = [path.relative_to(root).as_posix() for path in own if root and root in path.parents]
    return tuple(dict.fromkeys([*task.hidden, *inside]))
