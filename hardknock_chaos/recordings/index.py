"""The recordings that a run has, by agent and task."""

from collections.abc import Iterable

from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.recordings.results import Reference
from hardknock_chaos.results.base import WHOLE_SET


class RecordingIndex:
    """A run's recordings. Controls get only those from cassettes, so that they all have one basis.

    A task set has a recording for each task. Under `*` are the services that any of its tasks has."""

    def __init__(self, services: Iterable[str] = ()) -> None:
        self._services = list(services)
        self._from_cassettes: dict[tuple[str, str], Recordings] = {}
        self._from_controls: dict[tuple[str, str], Recordings] = {}
        self.references: dict[tuple[str, str], Reference] = {}
        """What `like_control` compares with."""
        self.only_tasks: dict[str, tuple[str, ...]] = {}
        """By agent, the only tasks of a set that can run, as `replay: strict` records no others."""

    def add_from_cassette(self, agent: str, task: str, recordings: Recordings) -> None:
        """Add what a cassette holds."""
        self._from_cassettes.setdefault((agent, task), {}).update(recordings)

    def add_from_control(self, agent: str, task: str, recordings: Recordings) -> bool:
        """Add what a passing control recorded. Only the first is taken."""
        return bool(recordings) and self._from_controls.setdefault((agent, task), recordings) is recordings

    def recordings(self, agent: str, task: str, *, for_control: bool) -> Recordings:
        recorded = {} if for_control else self._from_controls.get((agent, task), {})
        return self._from_cassettes.get((agent, task), {}) | recorded

    def lacking(self, agent: str, task: str, *, for_control: bool) -> list[str]:
        recordings = self.recordings(agent, task, for_control=for_control)
        ran_live = self._from_controls.get((agent, task), {}) if for_control and task == WHOLE_SET else {}
        return [service for service in self._services if service not in recordings or service in ran_live]
