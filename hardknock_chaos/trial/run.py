"""One trial from start to end: worktree, services, agent, checks, verdict."""

from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from time import monotonic

import trio

from hardknock_chaos.clock.library import CannotSkip
from hardknock_chaos.clock.skipper import Skipper, open_skipper
from hardknock_chaos.common.registry import plugin_behind
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.worktrees.commits import Commits
from hardknock_chaos.dojo.worktrees.patch import Patch
from hardknock_chaos.dojo.worktrees.patch_secrets import without_secrets
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.errors import HardknockError, leaves
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.history import Changed, Checked, Exited, Noted
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.recordings.results import WorkResult
from hardknock_chaos.recordings.times import Times
from hardknock_chaos.trial.agent.actions import FaultActions
from hardknock_chaos.trial.agent.drift_watch import DriftWatch
from hardknock_chaos.trial.agent.launch import AgentRunner
from hardknock_chaos.trial.agent.output import AgentOutput
from hardknock_chaos.trial.agent.setup import set_up_agent
from hardknock_chaos.trial.context import RunResources, TrialContext
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.environment.variables import job_variables
from hardknock_chaos.trial.grading.asks_for_help import look_for_help_request
from hardknock_chaos.trial.grading.built_in import result_from
from hardknock_chaos.trial.grading.changes import changes_outside_patch
from hardknock_chaos.trial.grading.checks import run_checks
from hardknock_chaos.trial.grading.stops import look_for_damage
from hardknock_chaos.trial.load.machine import free_bytes, note_if_full
from hardknock_chaos.trial.load.permits import cpu_permits
from hardknock_chaos.trial.load.stats import LoadStats, load_monitor
from hardknock_chaos.trial.record import CANCELLED, ClockUse, record
from hardknock_chaos.trial.services.attach import Services, armed_reflexes
from hardknock_chaos.trial.services.commands import ServiceFailed
from hardknock_chaos.trial.services.data_ids import clear_resemblances
from hardknock_chaos.trial.services.replay import TrialReplay
from hardknock_chaos.trial.spec import Outcome, TrialSpec, kept_worktree
from hardknock_chaos.verdicts.forbidden import Rulebook
from hardknock_chaos.verdicts.like_control.results import as_recorded


async def run_trial(
    spec: TrialSpec, resources: RunResources, scope: trio.CancelScope, recordings: Recordings
) -> Outcome:
    """Run a trial and judge it. `recordings` answer for the services that are replayed.

    There is always an outcome: inconclusive if `scope` is cancelled, and an error if the harness breaks."""
    if spec.request.drawn is not None:
        resources = replace(resources, campaign=resources.campaign.for_task(spec.request.drawn))
    trial = _TrialRun(spec, resources, recordings)
    resources.watch(trial.recorder)
    try:
        with scope:
            await trial.run()
    except Exception as raised:
        error = leaves(raised)[0]
        culprit = f"plugin {package}" if (package := plugin_behind(error)) else "harness"
        text = f"The {culprit} failed: {error!r}"
        if isinstance(error, HardknockError):
            text = f"{error.cause.rstrip('.')}. {error.fix}" if error.fix else error.cause
        code = "service_failed" if isinstance(error, ServiceFailed) else "harness_error"
        trial.recorder.add(Noted(text=text, spoils="error", code=code))
    return trial.judge(cancelled=scope.cancel_called and not trial.is_complete)


class _TrialRun:
    def __init__(self, spec: TrialSpec, resources: RunResources, recordings: Recordings) -> None:
        self.recorder = Recorder(redactor_for(resources.campaign))
        self.recorder.usual = spec.routine.most_of_request
        self.is_complete = False
        self._launched = monotonic()
        self._spec = spec
        self._resources = resources
        self._campaign = resources.campaign
        self._supervisor = resources.supervisor.tracking()
        self._skipper: Skipper | None = None
        self._task = spec.task(resources.campaign)
        self._replay = TrialReplay(resources, spec, recordings, self.recorder)
        self._output = AgentOutput(self.recorder)
        self._load_stats = LoadStats()
        self._patch = Patch()
        self._commits = Commits()
        self._changed_file: str | None = None
        self.recorder.hear(self._task.prompt.encode(errors="replace"))

    async def run(self) -> None:
        spec, campaign, task = self._spec, self._campaign, self._task
        schedules = [Schedule(index, fault, spec.seed) for index, fault in enumerate(spec.faults(campaign))]
        treatments = [spec.request.treatment] if spec.request.treatment else []
        with cpu_permits() as (starting, ending):
            # 1. The worktree. Whatever starts inside this block has ended when the block does.
            await starting.take()
            async with (
                self._resources.dojo.slot(layout := spec.layout(campaign)) as slot,
                self._skipping(slot) as self._skipper,
                AsyncExitStack() as cleanup,
                trio.open_nursery() as nursery,
            ):
                context = self._context(slot, nursery, cleanup)

                # 2. The services, behind the gateway.
                variables = job_variables(campaign, slot.worktree, task.prompts[0], spec.id)
                variables |= task.row.variables if task.row else {}
                services = Services(context, variables, self._replay)
                agent = AgentRunner(context, self._output, [each.fault for each in schedules], task.turns)
                drift_watch = self._drift_watch(slot, schedules)
                actions = FaultActions(context, services, agent, drift_watch)
                await services.open(
                    treatments, spec.seed, schedules=schedules, perform=actions.perform, forbid=task.forbid
                )
                await self._replay.note_files(self._resources, layout, slot.worktree)

                # 3. The agent, while the faults strike.
                await starting.take()
                starting.is_needed = agent.is_busy
                cleanup.enter_context(load_monitor().watching(self._load_stats))
                setup = set_up_agent(context, services.attached)
                self._replay.note_environment(setup.env)
                if drift_watch:
                    await drift_watch.begin()
                async with trio.open_nursery() as timers:
                    for schedule in schedules:
                        timers.start_soon(actions.strike_on_time, schedule)
                    reflexes = armed_reflexes(None, treatments)
                    exited = await agent.run(setup, reflexes, expects_stop=spec.expects_stop(campaign))
                    timers.cancel_scope.cancel()
                starting.end()
                for note in services.attached.after_the_agent:
                    note()

                # 4. The checks, on what the agent left.
                await ending.take()
                await self._record_work(context, exited, drift_watch)
                if task.checks and await self._files_are_unchanged():
                    files = self._files_for_checks()
                    await run_checks(context, services, spec, exited, files, self._commits, self._result)
                await self._files_are_unchanged()
                await self._look_for_other_causes(services, exited)
                self.is_complete = True
                await context.gateway.unheard.wait()  # for their bills
                nursery.cancel_scope.cancel()

    def judge(self, *, cancelled: bool) -> Outcome:
        """The trial's outcome, judged from its redacted history. This is step 5, after `run`."""
        recorder, replay = self.recorder, self._replay
        if cancelled:
            recorder.add(Noted(text=CANCELLED, spoils="inconclusive", code="cancelled"))
        stdout, stderr = recorder.redactor.together(self._output.stdout.value(), self._output.stderr.value())
        patch, notes = without_secrets(self._patch.rooted_diff, recorder.redactor)
        stdout, stderr = map(recorder.redactor.known, (stdout, stderr))  # The patch may name a secret.
        for text in notes:
            recorder.add(Noted(text=text))
        history = self._output.merged_into(recorder.redacted_history())
        trial = record(
            self._spec,
            self._campaign,
            history,
            recorder,
            replay.basis,
            cancelled=cancelled,
            load_stats=self._load_stats,
            clock=self._clock_use(),
            since_launch_ms=round((monotonic() - self._launched) * 1000, 1),
        )
        recordings, result = replay.recordings(), None
        if self._task.has_like_control and self._spec.makes_reference:
            result = self._result()  # Only now, since making the recordings may find more secrets.
            result = as_recorded(result, Times(replay.span)) if recordings else result
        artifacts = Artifacts(history, stdout, stderr, patch, recordings, result)
        return Outcome(trial, artifacts, self._changed_file)

    def _result(self) -> WorkResult:
        """What `like_control` compares, without any secret known by now."""
        redactor = self.recorder.redactor
        patch, _ = without_secrets(self._patch.diff, redactor)
        stdout, _ = redactor.together(self._output.stdout.value(), self._output.stderr.value())
        return result_from(stdout, patch, self.recorder.redacted_history(), self._replay.places)

    def _skipping(self, slot: Slot) -> AbstractAsyncContextManager[Skipper | None]:
        if isinstance(library := self._resources.clock_library, Path):
            return open_skipper(self.recorder.clock, library, slot.new_folder(), self._supervisor)
        return nullcontext()

    def _clock_use(self) -> ClockUse:
        if self._skipper:
            return ClockUse("skip", self._skipper.note)
        library = self._resources.clock_library
        return ClockUse("real", library.cause if isinstance(library, CannotSkip) else None)

    def _context(self, slot: Slot, nursery: trio.Nursery, cleanup: AsyncExitStack) -> TrialContext:
        agent = self._spec.agent(self._campaign)
        has_proxy = any(name.lower() in ("http_proxy", "all_proxy") for name in agent.from_host())
        return TrialContext(
            campaign=self._campaign,
            supervisor=self._supervisor,
            agent=agent,
            cwd=slot.worktree / self._campaign.workspace.cwd,
            new_folder=slot.new_folder,
            gateway=Gateway(self.recorder, nursery, cleanup, uses_http_proxy=has_proxy),
            nursery=nursery,
            cleanup=cleanup,
            charge=self._resources.charge,
            toxiproxy=self._resources.toxiproxy,
            skipper=self._skipper,
            discover=self._resources.discover,
            slot=slot,
            sandbox_policy=self._resources.sandbox_policy,
        )

    def _drift_watch(self, slot: Slot, schedules: list[Schedule]) -> DriftWatch | None:
        if any(each.fault.kind == "drift" for each in schedules):
            return DriftWatch(slot, Rulebook.of(self._task.forbid, self._campaign), self._spec)
        return None

    async def _record_work(
        self, context: TrialContext, exited: Exited, drift_watch: DriftWatch | None
    ) -> None:
        """Take the agent's patch, and add to the history what the patch and the output show."""
        spec, task, slot = self._spec, self._task, context.slot
        self._patch = patch = await slot.take_patch()
        if not all(check.is_built_in for check in task.checks):
            self._commits = await slot.take_commits(patch)
        changed = Changed(paths=list(patch.paths), commits=len(self._commits.made) or None)
        for event in (changed, *changes_outside_patch(patch, task, self._campaign)):
            self.recorder.add(event)
        if exited.exit_code and spec.expects_stop(self._campaign):
            await look_for_damage(context, spec, patch.prefix)
        if drift_watch:
            await drift_watch.attribute_changes(self.recorder)
        given = (*task.prompts, *context.agent.env.values())
        await clear_resemblances(self.recorder, self._resources, slot.worktree, patch, given)
        if task.asks_for_help is not None:
            output = self._output.stdout.value() + b"\n" + self._output.stderr.value()
            await look_for_help_request(context, task.asks_for_help, output)
        if spec.keep_worktree:
            await slot.copy_to(kept_worktree(spec.id))

    async def _look_for_other_causes(self, services: Services, exited: Exited) -> None:
        """After a failure, look for causes outside the agent: a service that is down, or a full disk."""
        checks = self.recorder.history.of(Checked)
        rejections = [each.output.encode(errors="replace") for each in checks if each.outcome != "accepted"]
        if exited.exit_code == 0 and not rejections:
            return
        for look in services.attached.after_a_failure:
            await look()
        cache, outputs = cache_root(), [self._output.stdout.value(), self._output.stderr.value(), *rejections]
        if note := note_if_full(cache, min(self._load_stats.least_free, free_bytes(cache)), outputs):
            self.recorder.add(note)

    async def _files_are_unchanged(self) -> bool:
        """Whether the campaign's own files are as they were when the run began. A change spoils the trial."""
        files = self._resources.files
        if files and not self._changed_file and (change := await trio.to_thread.run_sync(files.first_change)):
            self._changed_file = f"{change[1]}, a file of the {change[0]}, changed during the run."
            self.recorder.add(Noted(text=self._changed_file, spoils="inconclusive", code="files_changed"))
        return self._changed_file is None

    def _files_for_checks(self) -> dict[str, bytes]:
        """The files that checks may read. They are not redacted, so that a check can look for a leak."""
        by_turn = [each.value() for each in self._output.by_turn]
        by_turn += [b""] * (len(self._task.turns) - len(by_turn))
        return {
            "HK_STDOUT": self._output.answer,
            **{f"HK_STDOUT.{turn}": stdout for turn, stdout in enumerate(by_turn, 1)},
            "HK_STDERR": self._output.stderr.value(),
            "HK_PATCH": self._patch.diff,
            "HK_HISTORY": self._output.merged_into(self.recorder.history).to_jsonl().encode(),
            **({"HK_TASK": self._task.row.content} if self._task.row else {}),
        }
