"""The services of one trial that are recorded or replayed."""

import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from hardknock_chaos.campaign.identity import digest
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.pool import Layout
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.gateway.recorder import Recorder
from hardknock_chaos.gateway.replaying import Replaying
from hardknock_chaos.gateway.sink import Origin
from hardknock_chaos.gateway.taping import Setting, Taping
from hardknock_chaos.loopback import is_loopback
from hardknock_chaos.recordings.details import has_ids, ids_in
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.selectors import Surroundings
from hardknock_chaos.recordings.tape import Recording, Tapes
from hardknock_chaos.results import Basis
from hardknock_chaos.studies.study import Order
from hardknock_chaos.trial.bench import Bench
from hardknock_chaos.trial.data_ids import ids_in_files
from hardknock_chaos.trial.secrets import stored_variables


class Deck:
    """A service with `replay` is answered from its tape. Without one, a control records it."""

    def __init__(self, campaign: Campaign, order: Order, tapes: Tapes, recorder: Recorder) -> None:
        self._campaign = campaign
        self._order = order
        self._tapes = tapes
        self._recorder = recorder
        self._started = time.time()
        self._places = Places({})
        self._data_ids: set[str] = set()
        self._has_ids = False
        self._surroundings: dict[str, Surroundings] = {}
        self._tapings: dict[str, Taping] = {}

    @property
    def basis(self) -> Basis:
        if self._campaign.basis == "scripted":
            return "scripted"
        modes = {self._campaign.services[name].replay for name in self._tapes}
        return "replayed" if "all" in modes else "prefix" if "prefix" in modes else "live"

    def replaces(self, name: str) -> bool:
        """The real service has no part in this trial."""
        return name in self._tapes and self._campaign.services[name].replay == "all"

    async def meet_files(self, bench: Bench, layout: Layout, worktree: Path) -> None:
        """Call it after `around`, and before the agent starts."""
        for name, surroundings in self._surroundings.items():
            service = self._campaign.services[name]
            if service.start:
                variables = stored_variables(service.env, service.pass_env, self._campaign)
                surroundings.server = {f"the service's {each}": value for each, value in variables.items()}
                surroundings.server["the hash of the service's `start` and files"] = digest(
                    [service.start, bench.files.hash_of(f"service {name}")]
                )
        if self._has_ids:
            self._data_ids |= await ids_in_files(bench, layout, worktree)

    def meet_agent(self, environment: Mapping[str, str]) -> None:
        if self._tapes or self._tapings:
            self._places = Places.of(environment)
        agent = self._campaign.agents[self._order.subject.agent]
        names = {*agent.env, *agent.pass_env}
        names.update(name for each in self._campaign.candidates.values() for name in each.env)
        for surroundings in self._surroundings.values():
            surroundings.settings = {value for name, value in environment.items() if name in names}
        if self._has_ids:
            self._data_ids |= ids_in(ascii([agent, dict(environment)]).encode())

    def around(self, name: str, origin: Origin) -> Origin:
        service = self._campaign.services[name]
        if service.replay is None:
            return origin
        task = self._campaign.tasks[self._order.subject.task]
        base_path = service.base_path()
        normaliser = Normaliser(task.prompt, base_path, self._recorder.redactor)
        self._surroundings[name] = normaliser.surroundings
        if service.url and not is_loopback(host := urlsplit(service.resolved_address()).hostname or ""):
            normaliser.surroundings.host = host
        setting = Setting(self._recorder, normaliser, lambda: self._places, self._started, self._data_ids)
        if name in self._tapes:
            advice = "It must send the same requests whenever nothing goes wrong."
            if service.cassette:
                advice = f"If it has changed, delete {service.cassette.name} to record again."
            live = None if self.replaces(name) else origin
            recording = Recording.model_validate(self._tapes[name])
            self._has_ids |= has_ids(entry.request for entry in recording.exchanges)
            return Replaying(name, recording, setting, live, advice, has_checks=bool(task.checks))
        if self._order.mutant:
            return origin
        if self._order.purpose != "control":
            raise HarnessError(f"There is no recording of {name} to replay.")
        self._tapings[name] = Taping(name, origin, setting)
        return self._tapings[name]

    def recordings(self) -> Tapes:
        return {name: taping.recording().as_data() for name, taping in self._tapings.items()}
