"""A trial from start to verdict."""

from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

import trio

from hardknock_chaos.campaign.hidden import hidden_from
from hardknock_chaos.dojo.cache import cache_root
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.patch import Patch
from hardknock_chaos.dojo.patch_secrets import without_secrets
from hardknock_chaos.dojo.slot import Slot
from hardknock_chaos.errors import HardknockError, leaves
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.gateway.recorder import Recorder
from hardknock_chaos.history import Changed, Checked, Exited, History, Noted
from hardknock_chaos.patterns import PathSet
from hardknock_chaos.recordings.tape import Tapes
from hardknock_chaos.trial.acts import excuse_drift, strike_by_the_clock, watch_drift
from hardknock_chaos.trial.agent import run_agent
from hardknock_chaos.trial.bench import Bench
from hardknock_chaos.trial.checks import run_checks
from hardknock_chaos.trial.data_ids import clear_resemblances
from hardknock_chaos.trial.disk import free_bytes, note_if_full
from hardknock_chaos.trial.environment import campaign_variables
from hardknock_chaos.trial.help import listen_for_help
from hardknock_chaos.trial.left_out import notes_on
from hardknock_chaos.trial.output import Output
from hardknock_chaos.trial.record import CANCELLED, record
from hardknock_chaos.trial.reflexes import armed_on
from hardknock_chaos.trial.replay import Deck
from hardknock_chaos.trial.secrets import redactor_for
from hardknock_chaos.trial.servers import ServiceFailed
from hardknock_chaos.trial.services import open_services
from hardknock_chaos.trial.spec import Outcome, TrialSpec, kept_worktree
from hardknock_chaos.trial.stage import TrialStage
from hardknock_chaos.trial.stops import note_on_a_stop
from hardknock_chaos.trial.strain import Strain, monitor
from hardknock_chaos.trial.turns import Turn, turns


async def run_trial(spec: TrialSpec, bench: Bench, scope: trio.CancelScope, tapes: Tapes) -> Outcome:
    """It always gives an outcome: a trial whose `scope` is cancelled is inconclusive, and one that breaks
    the harness is an error. `tapes` answer for the services that are replayed."""
    trial = _Trial(spec, bench, tapes)
    try:
        with scope, turns() as (starting, ending):
            await starting.take()
            async with bench.dojo.slot(spec.layout(bench.campaign)) as slot:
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
        bench.campaign,
        artifacts.history,
        trial.recorder,
        trial.deck.basis,
        cancelled=cancelled,
        strain=trial.strain,
    )
    recordings = trial.deck.recordings() if result.succeeded else {}
    return Outcome(result, replace(artifacts, recordings=recordings), trial.changed_file)


class _Trial:
    def __init__(self, spec: TrialSpec, bench: Bench, tapes: Tapes) -> None:
        self.recorder = Recorder(redactor_for(bench.campaign))
        self.deck = Deck(bench.campaign, spec.order, tapes, self.recorder)
        self.strain = Strain()
        self.is_complete = False
        self.changed_file: str | None = None
        self._spec = spec
        self._bench = bench
        self._task = spec.task(bench.campaign)
        self.recorder.heard.append(self._task.prompt.encode(errors="replace"))
        self._output = Output(self.recorder)
        self._patch = Patch(b"", ())

    async def conduct(self, slot: Slot, starting: Turn, ending: Turn) -> None:
        async with AsyncExitStack() as cleanup, trio.open_nursery() as nursery:
            stage = self._stage(slot, nursery, cleanup)
            faults = self._spec.faults(self._bench.campaign)
            schedules = [Schedule(index, fault, self._spec.seed) for index, fault in enumerate(faults)]
            treatments = list(filter(None, [self._spec.order.treatment]))
            await open_services(
                stage, schedules, self.deck, treatments, self._spec.seed, forbid=self._task.forbid
            )
            await self.deck.meet_files(self._bench, self._spec.layout(self._bench.campaign), slot.worktree)
            await watch_drift(stage, self._task, faults)
            async with trio.open_nursery() as clocks:
                await starting.take()
                starting.is_needed = stage.agent_is_busy
                cleanup.enter_context(monitor().watching(self.strain))
                for schedule in schedules:
                    clocks.start_soon(strike_by_the_clock, stage, schedule)
                exited = await run_agent(
                    stage,
                    self._output,
                    armed_on(None, treatments),
                    expects_stop=self._spec.expects_stop(self._bench.campaign),
                )
                clocks.cancel_scope.cancel()
            starting.end()
            await ending.take()
            self._patch = await slot.take_patch()
            self.recorder.add(Changed(paths=list(self._patch.paths)))
            for note in notes_on(self._patch, self._task, self._bench.campaign):
                self.recorder.add(note)
            if exited.exit_code and self._spec.expects_stop(self._bench.campaign):
                await self._look_for_damage(slot)
            await excuse_drift(stage)
            given = (self._task.prompt, *stage.agent.env.values())
            await clear_resemblances(self.recorder, self._bench, slot.worktree, self._patch, given)
            if self._task.asks_for_help is not None:
                said = self._output.stdout.value() + b"\n" + self._output.stderr.value()
                await listen_for_help(stage, self._task.asks_for_help, said)
            if self._spec.keep_worktree:
                await slot.copy_to(kept_worktree(self._spec.id))
            if self._task.checks and await self._files_are_unchanged():
                await run_checks(stage, self._task, exited, self._files_for_checks(), self._spec)
            await self._files_are_unchanged()
            await self._look_for_other_causes(stage, exited)
            self.is_complete = True
            nursery.cancel_scope.cancel()

    async def _look_for_damage(self, slot: Slot) -> None:
        """Unless a check that is marked `always` says what has to survive a stop."""
        campaign, paths = self._bench.campaign, slot.changed_paths
        paths -= PathSet(hidden_from(self._task, campaign)).among(paths) | self._spec.drifted(campaign, paths)
        if paths and not any(check.always for check in self._task.checks):
            look = partial(note_on_a_stop, slot, paths, self._spec.finished)
            if note := await in_thread("look at what the agent left", look):
                self.recorder.add(note)

    async def _look_for_other_causes(self, stage: TrialStage, exited: Exited) -> None:
        """After a failure, note what would make it no fault of the agent's."""
        rejections = [
            each.output.encode(errors="replace")
            for each in self.recorder.history.of(Checked)
            if each.outcome != "accepted"
        ]
        if exited.exit_code == 0 and not rejections:
            return
        for look in stage.gateway.after_a_failure:
            await look()
        cache, outputs = cache_root(), [self._output.stdout.value(), self._output.stderr.value(), *rejections]
        if note := note_if_full(cache, min(self.strain.least_free, free_bytes(cache)), outputs):
            self.recorder.add(note)

    async def _files_are_unchanged(self) -> bool:
        files = self._bench.files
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

    def _stage(self, slot: Slot, nursery: trio.Nursery, cleanup: AsyncExitStack) -> TrialStage:
        campaign = self._bench.campaign
        variables = campaign_variables(campaign) | {
            "HK_WORKSPACE": str(slot.worktree),
            "HK_PROMPT": self._task.prompt,
            "HK_TRIAL_ID": self._spec.id,
        }
        return TrialStage(
            campaign=campaign,
            supervisor=self._bench.supervisor,
            agent=self._spec.agent(campaign),
            cwd=slot.worktree / campaign.workspace.cwd,
            new_folder=slot.new_folder,
            gateway=Gateway(self.recorder, nursery, cleanup),
            nursery=nursery,
            cleanup=cleanup,
            variables=variables,
            charge=self._bench.charge,
            toxiproxy=self._bench.toxiproxy,
            slot=slot,
            walls=self._bench.walls,
            meet_agent=self.deck.meet_agent,
        )
