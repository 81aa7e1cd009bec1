"""The recordings that a run has, by agent and task."""

from collections.abc import Iterable

from hardknock_chaos.recordings.tape import Tapes


class Shelf:
    """All controls of an agent and task get the same tapes, so that they have one basis."""

    def __init__(self, services: Iterable[str] = ()) -> None:
        self._services = list(services)
        self._from_cassettes: dict[tuple[str, str], Tapes] = {}
        self._from_controls: dict[tuple[str, str], Tapes] = {}

    def stock(self, agent: str, task: str, tapes: Tapes) -> None:
        """Add what a cassette holds."""
        self._from_cassettes.setdefault((agent, task), {}).update(tapes)

    def offer(self, agent: str, task: str, tapes: Tapes) -> bool:
        """Add what a passing control recorded. Only the first is taken."""
        return bool(tapes) and self._from_controls.setdefault((agent, task), tapes) is tapes

    def tapes(self, agent: str, task: str, *, for_control: bool) -> Tapes:
        recorded = {} if for_control else self._from_controls.get((agent, task), {})
        return self._from_cassettes.get((agent, task), {}) | recorded

    def lacking(self, agent: str, task: str, *, for_control: bool) -> list[str]:
        tapes = self.tapes(agent, task, for_control=for_control)
        return [service for service in self._services if service not in tapes]
