"""A set of tasks: the rows of a source, each of which fills in one template."""

import hashlib
import json
from collections.abc import Mapping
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

    def hash_of(self, id: str) -> str:
        """A hash of the row's fields, whatever their order."""
        fields = json.dumps(json.loads(self.rows[id]), sort_keys=True)
        return hashlib.sha256(fields.encode()).hexdigest()[:16]

    def find_again(self, hashes: Mapping[str, str]) -> dict[str, str]:
        """By the id that it once had, the id of each row that is still here unchanged.

        They differ if rows are named by their number, and one was put in or taken out above it."""
        found = {id: id for id, then in hashes.items() if id in self.rows and self.hash_of(id) == then}
        now = {self.hash_of(id): id for id in self.rows} if len(found) < len(hashes) else {}
        return {id: found.get(id) or now[then] for id, then in hashes.items() if id in found or then in now}

    def row(self, id: str) -> TaskRow:
        if id not in self.rows:
            near = did_you_mean(id, self.ids[:_MAX_IDS_TO_SEARCH])
            fix = near if len(near) < 200 else f"Its ids start with: {', '.join(self.ids[:5])}."
            raise UsageError(f"the task set has no task '{id}'", fix)
        return TaskRow(id, self.rows[id], dict(self.source.variables(json.loads(self.rows[id]))))
