"""A trial with no process and no socket. The gateway's own lanes carry its requests, strike them, run any
reflex and write the history, which the product then judges."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache, partial

import trio

from benchmarks.truth.agent import LOGIN, POISON, Reply, behave
from benchmarks.truth.grammar import LENIENT
from benchmarks.truth.oracle import LATENCY_MS
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Head, Severed, Sink, deliver
from hardknock_chaos.gateway.injection.lifetimes import Lifetimes
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings, ServicePipeline
from hardknock_chaos.gateway.recovery.driver import Reflexes
from hardknock_chaos.history import Changed, Checked, Exited, History, Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request, json_response
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.results import Trial, Verdict
from hardknock_chaos.trial.load.stats import LoadStats
from hardknock_chaos.trial.record import ClockUse, record
from hardknock_chaos.trial.services.attach import armed_reflexes
from hardknock_chaos.trial.spec import TrialSpec

_START_UP = 0.1
_OK, _DOWN = json_response(200, {}), json_response(503, {})
_CHECKED = {"good": ("accepted", 0), "bad": ("rejected", 1), "endless": ("broken", None)}
_parsed = lru_cache(maxsize=8)(json.loads)


class _Client(Sink):
    status, body = 0, b""

    async def start(self, head: Head) -> None:
        self.status = head.status

    async def send(self, piece: bytes) -> None:
        self.body += piece


@dataclass
class SimulatedTrial:
    spec: TrialSpec
    campaign: Campaign
    luck: str
    """The seed of the agent's own draws."""
    api_is_down: bool = False

    def __post_init__(self) -> None:
        if self.spec.request.drawn:
            self.campaign = self.campaign.for_task(self.spec.request.drawn)

    async def run(self) -> tuple[Trial, History]:
        self._recorder = recorder = Recorder(Redactor(()))
        recorder.start_clock()
        recorder.clock.skipped = _START_UP
        code, work = (0, "bad") if self.spec.request.mutant else await self._act()
        recorder.add(Exited(exit_code=code))
        recorder.add(Changed(paths=[] if self.spec.request.mutant else ["work.txt"]))
        task = self.spec.task(self.campaign)
        (check,), (outcome, check_code) = task.checks, _CHECKED["good" if task.prompt == LENIENT else work]
        if outcome == "broken":
            recorder.clock.skipped += check.timeout
        recorder.add(Checked(name=check.name, outcome=outcome, exit_code=check_code))
        # The agent's waits are added up and slept once, which is far quicker than a sleep for each.
        waited, recorder.clock.skipped = recorder.clock.skipped, 0.0
        await trio.sleep(waited)
        return self._judged(), recorder.history

    def masked(self, verdict: Verdict) -> Trial:
        """The trial that has just run, had something kept it from being judged."""
        self._recorder.add(Noted(text="Its verdict was taken away.", spoils=verdict))
        return self._judged()

    def _judged(self) -> Trial:
        recorder = self._recorder
        return record(
            self.spec,
            self.campaign,
            recorder.history,
            recorder,
            "live",
            cancelled=False,
            load_stats=LoadStats(),
            clock=ClockUse("real", None),
        )

    async def _act(self) -> tuple[int, str]:
        pipelines = {name: self._pipeline(name) for name in self.campaign.services}
        agent, reply = _parsed(self.spec.agent(self.campaign).env["AGENT"]), None
        actions = behave(agent, self.luck, self.spec.task(self.campaign).prompt)
        while True:
            try:
                action = actions.send(reply)
            except StopIteration as end:
                return end.value
            if isinstance(action, tuple):
                reply = await self._send(pipelines[action[0]], *action[1:])
            else:
                self._recorder.clock.skipped += action

    def _pipeline(self, service: str) -> ServicePipeline:
        spec, seed = self.spec, self.spec.seed
        faults = enumerate(spec.faults(self.campaign))
        schedules = [Schedule(index, fault, seed) for index, fault in faults if fault.service == service]
        reflexes = Reflexes(armed_reflexes(service, list(filter(None, [spec.request.treatment]))), seed)
        lifetimes = Lifetimes(schedules, self._recorder)
        announcing = partial(lifetimes.handle, service) if lifetimes else None
        settings = PipelineSettings(service, schedules, reflexes=reflexes, lifetimes=announcing)
        pipeline = ServicePipeline(settings, self._recorder)
        pipeline.injecting = True
        return pipeline

    async def _send(
        self, pipeline: ServicePipeline, method: str, path: str, key: str | None, token: str | None
    ) -> Reply:
        headers = (("idempotency-key", key), ("authorization", token and f"Bearer {token}"))
        request, client = (
            Request(method, path, tuple((name, text) for name, text in headers if text)),
            _Client(),
        )
        try:
            await pipeline.handle(request, HTTP, partial(self._serve, pipeline.service), client)
        except Severed:
            return None
        finally:
            self._recorder.clock.skipped += LATENCY_MS / 1000
        return client.status, client.body

    async def _serve(self, service: str, call: Call, sink: Sink) -> None:
        sink.reached()
        if call.request.path == POISON:
            sink.blame_service("The service store closed the connection.", is_ours=True)
            text = "The service store exited with 1."
            self._recorder.add(Noted(text=text, spoils="error", code="service_failed"))
            raise Severed("service")
        if call.request.path == LOGIN:
            issued = {"access_token": f"access-token-{call.id}", "expires_in": 86400}
            await deliver(json_response(200, issued), sink, "service")
            return
        is_down = service == "api" and self.api_is_down
        if is_down:
            sink.blame_service("The service api really answered 503.")
        await deliver(_DOWN if is_down else _OK, sink, "service")


def hits_in(history: History) -> Counter[int]:
    """By the number of the step within its service, how often a fault hit it."""
    return Counter(each.request.step for each in history.exchanges() for _ in each.faults)
