"""Keeps a run's pins true of every worker that takes part."""

from hardknock_chaos.errors import UsageError
from hardknock_chaos.results.pins import pin_changes
from hardknock_chaos.scheduler.executor import Prepared

_MAY_DIFFER = ("python", "git", "os")


class Agreement:
    prepared: Prepared

    def __init__(self) -> None:
        self._first: str | None = None
        self._seen: dict[str, set[str]] = {tool: set() for tool in _MAY_DIFFER}

    def admit(self, worker: str, prepared: Prepared) -> None:
        if self._first is None:
            self._first, self.prepared = worker, prepared
        ours, theirs = self.prepared[0], prepared[0]
        for change in pin_changes(ours, theirs):
            if change.pin.startswith("variables."):  # Each worker has its own, so it is no pin of the run.
                del ours["variables"][change.pin.removeprefix("variables.")]
            elif change.pin.removeprefix("versions.") not in _MAY_DIFFER:
                raise UsageError(
                    f"{change.pin} is {change.after!r} on the worker {worker}, "
                    f"and {change.before!r} on {self._first}",
                    "Their trials would not be of the same thing. Install the same on every worker.",
                )
        for tool, seen in self._seen.items():  # In place: the run holds these pins, and workers come late.
            seen.add(theirs["versions"][tool])
            ours["versions"][tool] = ", ".join(sorted(seen))
