"""A run of one trial and nothing else, which is how a scan records and tries a replay."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import NoSoundAnswer, raise_if_interrupted
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import Requested
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.results import RunResult
from hardknock_chaos.scheduler.executor import Executor, Job, LocalExecutor, Prepared, open_local
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.run import run_workflow
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.study import Study, TrialRequest
from hardknock_chaos.studies.workflows.base import SingleTrial, Workflow
from hardknock_chaos.trial.context import Discover
from hardknock_chaos.trial.spec import Outcome, TrialSpec

_QUIET_NOTED = 15.0
QUIET_LIMIT = 300.0
"""A command that has called nothing by then is ended. Nothing has been paid for."""
_POLL = 0.2


class _OneTrialWorkflow(Workflow):
    kind = "doctor"

    def __init__(self, faults: tuple[Fault, ...], context: WorkflowContext) -> None:
        super().__init__(context)
        subject = self.preflight.subjects[0]
        self._request = (
            TrialRequest("probe", subject, faults=faults) if faults else TrialRequest("reference", subject)
        )

    def stages(self) -> Iterator[Sequence[Study]]:
        self._is_past_preflight = True
        yield [SingleTrial(self._request)]

    @property
    def planned(self) -> int:
        return 1

    @property
    def is_complete(self) -> bool:
        return self._is_past_preflight


@dataclass
class OneTrial:
    """Runs one trial of a campaign, once: not even an error of the harness makes it run again."""

    campaign: Campaign
    note: Callable[[str], None] = lambda text: None
    discover: Discover | None = None
    faults: tuple[Fault, ...] = ()
    _local: LocalExecutor = field(init=False)
    _outcome: Outcome | None = field(init=False, default=None)

    def __call__(self) -> tuple[Outcome, RunResult]:
        limits = self.campaign.limits.model_copy(update={"trials": 1})
        options = RunOptions(
            partial(_OneTrialWorkflow, self.faults), own_output=own_reports(None), executor=self._open
        )
        result = run_workflow(self.campaign.model_copy(update={"limits": limits}), options)
        if self._outcome is None:
            end_if_interrupted(result)
            raise NoSoundAnswer("the command was never started")
        return self._outcome, result

    @asynccontextmanager
    async def _open(self, job: Job) -> AsyncIterator[Executor]:
        async with open_local(job) as self._local:
            yield self

    async def prepare(self) -> Prepared:
        return await self._local.prepare()

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        async with trio.open_nursery() as watching:
            resources = replace(
                self._local.resources,
                discover=self.discover,
                watch=lambda recorder: watching.start_soon(self._watch, recorder, scope),
            )
            self._outcome = await replace(self._local, resources=resources).run(spec, scope, recordings)
            watching.cancel_scope.cancel()
        return self._outcome

    async def _watch(self, recorder: Recorder, trial: trio.CancelScope) -> None:
        """Name each service as it is first called, since the run may be long."""
        called: set[str] = set()
        read, has_noted = 0, False
        while True:
            await trio.sleep(_POLL)
            events = recorder.history.events[read:]
            read += len(events)
            for name in (each.service for each in events if isinstance(each, Requested)):
                if name not in called:
                    called.add(name)
                    self.note(f"  It calls {name}.")
            if not called and recorder.elapsed > _QUIET_NOTED and not has_noted:
                has_noted = True
                self.note("  It has called nothing yet. If it is waiting for you, press Ctrl-C.")
            if not called and recorder.elapsed > QUIET_LIMIT:
                trial.cancel()


def end_if_interrupted(result: RunResult) -> None:
    raise_if_interrupted(result.exit_code, "the scan was told to end")
