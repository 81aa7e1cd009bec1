"""A set of tasks: the rows of a source, each of which fills in one template."""

import json
from dataclasses import dataclass
from functools import cached_property

from hardknock_chaos.campaign.model.task_source import TaskSource
from hardknock_chaos.campaign.model.tasks import TaskRow
from hardknock_chaos.errors import UsageError, did_you_mean

WHOLE_SET = "*"
"""The name of a set's template among the campaign's `tasks`."""

_MAX_IDS_TO_SEARCH = 5_000


@dataclass(frozen=True, repr=False)
class TaskSet:
    """The rows of a campaign's `task_set`. They are read once, and travel with the campaign."""

    source: TaskSource
    rows: dict[str, bytes]
    """By id and in the source's order, each row as JSON, which takes far less memory than its objects."""
    digest: str
    """A hash of the ids and the rows, whatever their order."""

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.rows)

    def row(self, id: str) -> TaskRow:
        if id not in self.rows:
            near = did_you_mean(id, self.ids[:_MAX_IDS_TO_SEARCH])
            fix = near if len(near) < 200 else f"Its ids start with: {', '.join(self.ids[:5])}."
            raise UsageError(f"the task set has no task '{id}'", fix)
        return TaskRow(id, self.rows[id], dict(self.source.variables(json.loads(self.rows[id]))))
