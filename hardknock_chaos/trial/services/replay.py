"""Records or replays the services of one trial."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.mcp_config.outlines import outline_of
from hardknock_chaos.campaign.model.services import Service, basis_of
from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.common.loopback import is_loopback
from hardknock_chaos.dojo.worktrees.worktree import Layout
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.gateway.backends.live import LiveGenerations
from hardknock_chaos.gateway.backends.recording import RecordingContext, RecordingMiddleware
from hardknock_chaos.gateway.backends.replay import ReplayMiddleware
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Middleware
from hardknock_chaos.recordings.details import ids_in
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.recordings.selectors import Surroundings
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import REDACTED
from hardknock_chaos.redaction.variables import is_of_the_session
from hardknock_chaos.results import Basis
from hardknock_chaos.results.base import FAULT_FREE
from hardknock_chaos.trial.context import RunResources
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.environment.stored import StoredVariables
from hardknock_chaos.trial.services.data_ids import ids_in_files
from hardknock_chaos.trial.spec import TrialSpec


class TrialReplay:
    """Answers each service with `replay` from its recording. If there is none yet, a control makes it."""

    def __init__(
        self, resources: RunResources, spec: TrialSpec, recordings: Recordings, recorder: Recorder
    ) -> None:
        self._campaign = campaign = resources.campaign
        self._request = spec.request
        self._follows_a_control = bool(spec.routine.controls) and not spec.request.mutant
        self._recordings = recordings
        self._recorder = recorder
        self._started = recorder.clock.date()
        self._places = Places({})
        self._data_ids: set[str] = set()
        self._strayed: set[str] = set()
        self._live = None
        if campaign.live:
            self._live = LiveGenerations(campaign.live, campaign.prices, resources.spending, recorder)
        self._has_ids = False
        self._environment: Mapping[str, str] = {}
        self._surroundings: dict[str, Surroundings] = {}
        self._recorders: dict[str, RecordingMiddleware] = {}

    @property
    def basis(self) -> Basis:
        if self._campaign.basis == "scripted":
            return "scripted"
        if self._live and self._live.was_used:
            return "prefix"
        return basis_of(self._campaign.services[name] for name in self._recordings)

    def replaces(self, name: str) -> bool:
        """Whether the recording answers every call, so that the real service is not needed."""
        return name in self._recordings and self._campaign.services[name].is_fully_replayed

    async def note_files(self, resources: RunResources, layout: Layout, worktree: Path) -> None:
        """Learn the files that replies may depend on. Call it after `middleware`, before the agent starts."""
        for name, surroundings in self._surroundings.items():
            service = self._campaign.services[name]
            if service.start:
                variables = StoredVariables(self._campaign).pins(service, service.env)
                surroundings.server = {f"the service's {each}": value for each, value in variables.items()}
                surroundings.server["the hash of the service's `start` and files"] = digest(
                    [service.start, resources.files.hash_of(f"service {name}")]
                )
        if self._has_ids:
            self._data_ids |= await ids_in_files(resources, layout, worktree)

    def note_environment(self, environment: Mapping[str, str]) -> None:
        """Learn the agent's variables, which hold the folders and ports that only this trial has."""
        self._environment = environment
        if self._recordings or self._recorders:
            self._places = Places.of(environment)
        agent = self._campaign.agents[self._request.subject.agent]
        names = {*agent.env, *(name for name in agent.from_host() if not is_of_the_session(name))}
        names.update(name for each in self._campaign.candidates.values() for name in each.env)
        for surroundings in self._surroundings.values():
            surroundings.settings = {value for name, value in environment.items() if name in names}
        if self._has_ids:
            self._data_ids |= ids_in(ascii([agent, dict(environment)]).encode())

    def note_late_service(self) -> None:
        """Tell the same to a service that was discovered while the agent ran."""
        self.note_environment(self._environment)

    def middleware(self, name: str, service: Service) -> Middleware | None:
        if service.replay is None:
            return None
        task = self._campaign.tasks[self._request.subject.task]
        normaliser = Normaliser(
            task.whole_prompt, service.base_path(), self._recorder.redactor, service.base_query()
        )
        self._surroundings[name] = normaliser.surroundings
        if service.url and not is_loopback(host := urlsplit(service.resolved_address()).hostname or ""):
            normaliser.surroundings.host = host
        setting = RecordingContext(
            self._recorder, normaliser, lambda: self._places, self._started, self._data_ids, self._strayed
        )
        if name in self._recordings:
            advice = "It must send the same requests whenever nothing goes wrong."
            if service.replay == "strict":
                advice = (
                    "If it has changed, delete the cassette, and record again with `replay: all` or `scan`."
                )
            elif service.cassette:
                advice = f"If it has changed, delete {service.cassette.name} to record again."
            live = not self.replaces(name)
            recording = Recording(self._recordings[name])
            replay = ReplayMiddleware(
                name,
                recording,
                setting,
                advice,
                may_go_live=live,
                has_checks=not all(check.is_built_in for check in task.checks),
                is_proven=service.replay == "strict" and self._follows_a_control,
                live=self._live if service.url else None,
            )
            if self._request.mutant != NOOP:  # It sends nothing.
                self._has_ids |= replay.playback.has_ids
            return replay
        if service.replay == "strict" or not (self._request.mutant or self._request.purpose in FAULT_FREE):
            raise HarnessError(f"There is no recording of {name} to replay.")
        if self._request.mutant:
            return None
        self._recorders[name] = RecordingMiddleware(name, setting)
        return self._recorders[name]

    @property
    def places(self) -> Places:
        return self._places

    @property
    def span(self) -> TimeSpan:
        return TimeSpan(self._started, self._recorder.clock.date())

    def recordings(self) -> Recordings:
        made = {name: each.recording() for name, each in self._recorders.items()}
        files = self._campaign.agents[self._request.subject.agent].mcp_files
        for name in made.keys() & {name for name, each in self._campaign.services.items() if each.configured}:
            made[name]["mcp_config"] = {each.inner: outline_of(each) for each in files}
        seen = self._variables_seen_as_secrets() if made else []
        return {name: {**each, "secret_variables": seen} if seen else each for name, each in made.items()}

    def _variables_seen_as_secrets(self) -> list[str]:
        """The variables that only this trial's traffic has shown to be secrets."""
        before, now = redactor_for(self._campaign).text, self._recorder.redactor.text
        owners = self._campaign.host_users
        values = [
            each for owner in owners for each in (*owner.host.file.values.items(), *owner.passed().items())
        ]
        return sorted({name for name, value in values if now(value) == REDACTED != before(value)})
