"""A trial from start to verdict."""

from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

import trio

from hardknock_chaos.campaign.commands.needs import hidden_from
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.worktrees.patch import Patch
from hardknock_chaos.dojo.worktrees.patch_secrets import without_secrets
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.errors import HardknockError, leaves
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.history import Changed, Checked, Exited, History, Noted
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.trial.agent.actions import excuse_drift, strike_by_the_clock, watch_drift
from hardknock_chaos.trial.agent.asks_for_help import listen_for_help
from hardknock_chaos.trial.agent.launch import run_agent
from hardknock_chaos.trial.agent.left_out import notes_on
from hardknock_chaos.trial.agent.output import Output
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.environment.variables import campaign_variables
from hardknock_chaos.trial.grading.checks import run_checks
from hardknock_chaos.trial.grading.stops import note_on_a_stop
from hardknock_chaos.trial.load.machine import free_bytes, note_if_full
from hardknock_chaos.trial.load.permits import CpuPermit, turns
from hardknock_chaos.trial.load.stats import LoadStats, monitor
from hardknock_chaos.trial.record import CANCELLED, record
from hardknock_chaos.trial.resources import RunResources
from hardknock_chaos.trial.services.attach import open_services
from hardknock_chaos.trial.services.data_ids import clear_resemblances
from hardknock_chaos.trial.services.reflexes import armed_reflexes
from hardknock_chaos.trial.services.replay import TrialReplay
from hardknock_chaos.trial.services.servers import ServiceFailed
from hardknock_chaos.trial.spec import Outcome, TrialSpec, kept_worktree


async def run_trial(
    spec: TrialSpec, resources: RunResources, scope: trio.CancelScope, recordings: Recordings
) -> Outcome:
    """It always gives an outcome: a trial whose `scope` is cancelled is inconclusive, and one that breaks
    the harness is an error. `recordings` answer for the services that are replayed."""
    trial = _Trial(spec, resources, recordings)
    try:
        with scope, turns() as (starting, ending):
            await starting.take()
            async with resources.dojo.slot(spec.layout(resources.campaign)) as slot:
                await trial.conduct(slot, starting, ending)
    except Exception as raised:
        error = leaves(raised)[0]
        text = f"The harness failed: {error!r}"
        if isinstance(error, HardknockError):
            text = f"{error.cause.rstrip('.')}. {error.fix}" if error.fix else error.cause
        code = "service_failed" if isinstance(error, ServiceFailed) else "harness_error"
        trial.recorder.add(Noted(text=text, spoils="error", code=code))
    cancelled = scope.cancel_called and not trial.is_complete
    if cancelled:
        trial.recorder.add(Noted(text=CANCELLED, spoils="inconclusive", code="cancelled"))
    artifacts = trial.artifacts()
    result = record(
        spec,
        resources.campaign,
        artifacts.history,
        trial.recorder,
        trial.replay.basis,
        cancelled=cancelled,
        load_stats=trial.load_stats,
    )
    made = trial.replay.recordings() if result.succeeded else {}
    return Outcome(result, replace(artifacts, recordings=made), trial.changed_file)


class _Trial:
    def __init__(self, spec: TrialSpec, resources: RunResources, recordings: Recordings) -> None:
        self.recorder = Recorder(redactor_for(resources.campaign))
        self.replay = TrialReplay(resources.campaign, spec.request, recordings, self.recorder)
        self.load_stats = LoadStats()
        self.is_complete = False
        self.changed_file: str | None = None
        self._spec = spec
        self._resources = resources
        self._task = spec.task(resources.campaign)
        self.recorder.heard.append(self._task.prompt.encode(errors="replace"))
        self._output = Output(self.recorder)
        self._patch = Patch(b"", ())

    async def conduct(self, slot: Slot, starting: CpuPermit, ending: CpuPermit) -> None:
        async with AsyncExitStack() as cleanup, trio.open_nursery() as nursery:
            context = self._context(slot, nursery, cleanup)
            faults = self._spec.faults(self._resources.campaign)
            schedules = [Schedule(index, fault, self._spec.seed) for index, fault in enumerate(faults)]
            treatments = list(filter(None, [self._spec.request.treatment]))
            await open_services(
                context, schedules, self.replay, treatments, self._spec.seed, forbid=self._task.forbid
            )
            await self.replay.meet_files(
                self._resources, self._spec.layout(self._resources.campaign), slot.worktree
            )
            await watch_drift(context, self._task, faults)
            async with trio.open_nursery() as clocks:
                await starting.take()
                starting.is_needed = context.agent_is_busy
                cleanup.enter_context(monitor().watching(self.load_stats))
                for schedule in schedules:
                    clocks.start_soon(strike_by_the_clock, context, schedule)
                exited = await run_agent(
                    context,
                    self._output,
                    armed_reflexes(None, treatments),
                    expects_stop=self._spec.expects_stop(self._resources.campaign),
                )
                clocks.cancel_scope.cancel()
            starting.end()
            await ending.take()
            self._patch = await slot.take_patch()
            self.recorder.add(Changed(paths=list(self._patch.paths)))
            for note in notes_on(self._patch, self._task, self._resources.campaign):
                self.recorder.add(note)
            if exited.exit_code and self._spec.expects_stop(self._resources.campaign):
                await self._look_for_damage(slot)
            await excuse_drift(context)
            given = (self._task.prompt, *context.agent.env.values())
            await clear_resemblances(self.recorder, self._resources, slot.worktree, self._patch, given)
            if self._task.asks_for_help is not None:
                said = self._output.stdout.value() + b"\n" + self._output.stderr.value()
                await listen_for_help(context, self._task.asks_for_help, said)
            if self._spec.keep_worktree:
                await slot.copy_to(kept_worktree(self._spec.id))
            if self._task.checks and await self._files_are_unchanged():
                await run_checks(context, self._task, exited, self._files_for_checks(), self._spec)
            await self._files_are_unchanged()
            await self._look_for_other_causes(context, exited)
            self.is_complete = True
            nursery.cancel_scope.cancel()

    async def _look_for_damage(self, slot: Slot) -> None:
        """Unless a check that is marked `always` says what has to survive a stop."""
        campaign, paths = self._resources.campaign, slot.changed_paths
        paths -= PathSet(hidden_from(self._task, campaign)).among(paths) | self._spec.drifted(campaign, paths)
        if paths and not any(check.always for check in self._task.checks):
            look = partial(note_on_a_stop, slot, paths, self._spec.finished)
            if note := await in_thread("look at what the agent left", look):
                self.recorder.add(note)

    async def _look_for_other_causes(self, context: TrialContext, exited: Exited) -> None:
        """After a failure, note what would make it no fault of the agent's."""
        rejections = [
            each.output.encode(errors="replace")
            for each in self.recorder.history.of(Checked)
            if each.outcome != "accepted"
        ]
        if exited.exit_code == 0 and not rejections:
            return
        for look in context.gateway.after_a_failure:
            await look()
        cache, outputs = cache_root(), [self._output.stdout.value(), self._output.stderr.value(), *rejections]
        if note := note_if_full(cache, min(self.load_stats.least_free, free_bytes(cache)), outputs):
            self.recorder.add(note)

    async def _files_are_unchanged(self) -> bool:
        files = self._resources.files
        if (
            files
            and self.changed_file is None
            and (change := await trio.to_thread.run_sync(files.first_change))
        ):
            self.changed_file = f"{change[1]}, a file of the {change[0]}, changed during the run."
            self.recorder.add(Noted(text=self.changed_file, spoils="inconclusive", code="files_changed"))
        return self.changed_file is None

    def artifacts(self) -> Artifacts:
        stdout, stderr = self.recorder.redactor.together(
            self._output.stdout.value(), self._output.stderr.value()
        )
        patch, notes = without_secrets(self._patch.rooted_diff, self.recorder.redactor)
        for text in notes:
            self.recorder.add(Noted(text=text))
        return Artifacts(self._with_output(self.recorder.redacted_history()), stdout, stderr, patch)

    def _with_output(self, history: History) -> History:
        events = [*self._output.printed(), *history.events]
        return History(sorted(events, key=lambda event: event.at_ms))

    def _files_for_checks(self) -> dict[str, bytes]:
        """Unredacted where the agent wrote them, so that a check can look for a leak."""
        return {
            "HK_STDOUT": self._output.stdout.value(),
            "HK_STDERR": self._output.stderr.value(),
            "HK_PATCH": self._patch.diff,
            "HK_HISTORY": self._with_output(self.recorder.history).to_jsonl().encode(),
        }

    def _context(self, slot: Slot, nursery: trio.Nursery, cleanup: AsyncExitStack) -> TrialContext:
        campaign = self._resources.campaign
        variables = campaign_variables(campaign) | {
            "HK_WORKSPACE": str(slot.worktree),
            "HK_PROMPT": self._task.prompt,
            "HK_TRIAL_ID": self._spec.id,
        }
        return TrialContext(
            campaign=campaign,
            supervisor=self._resources.supervisor,
            agent=self._spec.agent(campaign),
            cwd=slot.worktree / campaign.workspace.cwd,
            new_folder=slot.new_folder,
            gateway=Gateway(self.recorder, nursery, cleanup),
            nursery=nursery,
            cleanup=cleanup,
            variables=variables,
            charge=self._resources.charge,
            toxiproxy=self._resources.toxiproxy,
            slot=slot,
            sandbox_policy=self._resources.sandbox_policy,
            meet_agent=self.replay.meet_agent,
        )
