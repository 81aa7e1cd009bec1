"""A run's recordings: read from cassettes, lent to trials, and added to by controls."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.common.units import counted
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.files.cassettes import (
    Cassette,
    add_stable_result,
    add_tasks_to_cassette,
    add_to_cassette,
    check_writable,
    read_cassette,
    write_cassette,
)
from hardknock_chaos.recordings.index import RecordingIndex
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.recordings.results import Reference, WorkResult
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.scheduler.variables import remember_variables
from hardknock_chaos.studies.study import Subject, TrialRequest
from hardknock_chaos.trial.spec import Outcome
from hardknock_chaos.verdicts.like_control.results import REPLAYS, of_services, stable_part


class RecordingStore:
    """A run's recordings and cassettes. A campaign that could not record or replay is refused here."""

    def __init__(self, campaign: Campaign, recorded: Sequence[tuple[Trial, Artifacts]] = ()) -> None:
        """What a resumed run has `recorded` is not read from the cassettes, though it is in them by now."""
        own = {(trial.agent, trial.task, name) for trial, each in recorded for name in each.recordings}
        self.index = RecordingIndex(name for name, service in campaign.services.items() if service.replay)
        self._strict = [name for name, service in campaign.services.items() if service.replay == "strict"]
        self._replays: dict[tuple[str, str], list[WorkResult]] = {}
        self._cassettes: dict[Path, list[str]] = {}
        """By file, the services whose recordings it holds."""
        self._campaign = campaign
        self.caveats: list[Caveat] = []
        self._of_tasks: dict[Path, dict[tuple[str, str], Recordings]] = {}
        """By cassette, what the controls of a task set have recorded for it."""
        for name, service in campaign.services.items():
            if service.cassette:
                self._cassettes.setdefault(service.cassette, []).append(name)
        if campaign.task_set:
            self._read_set(campaign.task_set.rows, own)
        else:
            self._read(own)

    def _read(self, own: Collection[tuple[str, str, str]]) -> None:
        campaign = self._campaign
        subjects = list(product(campaign.agents, campaign.tasks))
        for path, services in self._cassettes.items():
            cassette = read_cassette(path)
            for agent, task in subjects:
                given = [name for name in services if (agent, task, name) not in own]
                held = cassette.recordings.get(agent, {}).get(task, {})
                self.index.add_from_cassette(agent, task, _only(given, held))
                if campaign.tasks[task].has_like_control and (
                    found := cassette.results.get(agent, {}).get(task)
                ):
                    self.index.references.setdefault((agent, task), found)
        for agent, task in subjects:
            if self.index.lacking(agent, task, for_control=True):
                self._check_recordable(campaign, agent, task)
                self.index.references.pop((agent, task), None)  # A new recording brings its own result.
            elif campaign.tasks[task].has_like_control and (agent, task) not in self.index.references:
                raise UsageError(
                    f"{campaign.file}: the recording of the agent '{agent}' on the task '{task}' was made "
                    "without `like_control`, so its cassette lacks the result to compare with.",
                    "Delete the cassette, and record again with `replay: all` or `scan`.",
                )

    def _read_set(self, ids: Collection[str], own: Collection[tuple[str, str, str]]) -> None:
        campaign, index = self._campaign, self.index
        recorded: dict[str, set[str]] = {agent: set() for agent in campaign.agents}
        for path, services in self._cassettes.items():
            cassette = read_cassette(path)
            for agent in campaign.agents:
                for task, held in cassette.recordings.get(agent, {}).items():
                    if task in ids:
                        given = _only([name for name in services if (agent, task, name) not in own], held)
                        index.add_from_cassette(agent, task, given)
                        index.add_from_cassette(agent, WHOLE_SET, given)
                        recorded[agent].add(task)
        for agent, tasks in recorded.items():
            lacking = {task: index.lacking(agent, task, for_control=True) for task in sorted(tasks)}
            whole = tuple(task for task in lacking if set(lacking[task]).isdisjoint(self._strict))
            if not (whole and self._strict):
                unrecorded = (task for task in ids if index.lacking(agent, task, for_control=True))
                self._check_recordable(campaign, agent, next(unrecorded, WHOLE_SET))
            elif len(whole) < len(ids):
                index.only_tasks[agent] = whole
                text = (
                    f"Only {len(whole):,} of the set's {len(ids):,} tasks are recorded for '{agent}', and "
                    "`replay: strict` records no more. So the results are about those tasks alone."
                )
                fix = "To record more, run with `replay: all` and another seed."
                self.caveats.append(Caveat(code="set_partly_recorded", text=text, fix=fix))

    def _check_recordable(self, campaign: Campaign, agent: str, task: str) -> None:
        for name in self.index.lacking(agent, task, for_control=True):
            if name in self._strict:
                raise UsageError(
                    f"{campaign.file}: there is no recording of the service '{name}' for the agent "
                    f"'{agent}' on the task '{task}', and `replay: strict` makes none.",
                    "To record it, give it a `cassette` and `replay: all` for one run, which reaches "
                    "the real service. Or run `hardknock-chaos scan` again.",
                )
            if not (campaign.controls or campaign.task_set):
                raise UsageError(
                    f"{campaign.file}: there is no recording of the service '{name}' for the agent "
                    f"'{agent}' on the task '{task}', and `controls: 0` makes none.",
                    "Set `controls` to 1 or more, or name a `cassette` that has the recording.",
                )
            if file := campaign.services[name].cassette:
                check_writable(file)

    def recordings(self, request: TrialRequest) -> Recordings:
        agent, task = request.subject.agent, request.drawn or request.subject.task
        recordings = self.index.recordings(agent, task, for_control=request.purpose == "control")
        # A mutant's requests are in no recording, so it gets the real service wherever that is allowed.
        return recordings if request.mutant in (None, NOOP) else _only(self._strict, recordings)

    def reference(self, subject: Subject) -> Reference | None:
        """It leaves out the calls to services that the campaign no longer has."""
        if (found := self.index.references.get((subject.agent, subject.task))) is None:
            return None
        stable = found.stable and of_services(found.stable, self._campaign.services)
        return Reference(recorded=of_services(found.recorded, self._campaign.services), stable=stable)

    def borrow(self, trial: Trial, artifacts: Artifacts) -> None:
        """Use what a fault-free trial of another run recorded, where the cassettes have nothing."""
        if self.index.lacking(trial.agent, trial.task, for_control=False):
            self._take_recordings(trial, artifacts)
        else:
            self._take_replay(trial, artifacts)

    def keep(self, trial: Trial, artifacts: Artifacts) -> None:
        """Use a successful trial's recordings and result for later trials, and write them to cassettes."""
        if not trial.succeeded:
            return
        if self._take_recordings(trial, artifacts):
            self._write_recordings(trial, artifacts.recordings)
        elif self._take_replay(trial, artifacts):
            self._write_stable_result(trial.agent, trial.task)

    def finish(self) -> None:
        """Write all that a task set's controls have recorded."""
        for path, made in self._of_tasks.items():
            text = f"{path} has gained the recordings of {counted(len(made), 'control')} that ran live."
            fix = "Later runs replay them, and record any other task that they draw."
            with self._noting_write(text, fix):
                self._write_tasks(path)

    @contextmanager
    def _noting_write(self, text: str, fix: str) -> Iterator[None]:
        """Add this caveat once the block has written its cassette, or else one that says why it could not."""
        try:
            yield
        except UsageError as error:
            why = f"{error.cause} The next run records again."
            self.caveats.append(Caveat(code="cassette_not_written", text=why, fix=error.fix))
        else:
            self.caveats.append(Caveat(code="cassette_recorded", text=text, fix=fix))

    def _write_tasks(self, path: Path) -> None:
        add_tasks_to_cassette(path, self._of_tasks[path])
        remember_variables(self._campaign)

    def _take_recordings(self, trial: Trial, artifacts: Artifacts) -> bool:
        if not self.index.add_from_control(trial.agent, trial.task, artifacts.recordings):
            return False
        self.index.add_from_control(trial.agent, trial.subject_task, artifacts.recordings)
        if artifacts.result:  # `like_control` can only judge a replay, so the controls replay too.
            self.index.add_from_cassette(trial.agent, trial.task, artifacts.recordings)
            self.index.references[trial.agent, trial.task] = Reference(recorded=artifacts.result)
        return True

    def _take_replay(self, trial: Trial, artifacts: Artifacts) -> bool:
        """Returns whether the trial completes a reference. One that is complete never changes."""
        reference = self.index.references.get(key := (trial.agent, trial.task))
        is_a_replay = trial.purpose == "reference" and not artifacts.recordings
        if not (is_a_replay and artifacts.result and reference and reference.stable is None):
            return False
        (replays := self._replays.setdefault(key, [])).append(artifacts.result)
        if len(replays) < REPLAYS:
            return False
        stable = stable_part(reference.recorded, replays)
        self.index.references[key] = Reference(recorded=reference.recorded, stable=stable)
        return True

    def _write_stable_result(self, agent: str, task: str) -> None:
        for path in self._cassettes:
            try:
                add_stable_result(path, agent, task, self.index.references[agent, task])
            except UsageError as error:
                text = f"{error.cause} The next run works out the stable result again, from its own code."
                self.caveats.append(Caveat(code="cassette_not_written", text=text, fix=error.fix))

    def _write_recordings(self, trial: Trial, recordings: Recordings) -> None:
        is_all_kept = all(each.cassette for each in self._campaign.services.values() if each.replay)
        reference = self.index.references.get((trial.agent, trial.task)) if is_all_kept else None
        for path, services in self._cassettes.items():
            own = _only(services, recordings)
            # An agent that bypassed the gateway leaves no cassette, which it could not replay once mended.
            if not (own or reference) or not any(trial.steps):
                continue
            if short := [name for name in own if len(own[name]["exchanges"]) < trial.steps.get(name, 0)]:
                text = (
                    f"The control {trial.id} got no sound reply to a request to {short[0]}, so a replay "
                    f"would stray, and {path} was not written. The next run records again."
                )
                fix = f"See what the service answered: hardknock-chaos show {trial.id}"
                self.caveats.append(Caveat(code="cassette_not_written", text=text, fix=fix))
                continue
            if trial.of_set:
                (made := self._of_tasks.setdefault(path, {}))[trial.agent, trial.task] = own
                if len(made).bit_count() == 1:  # Each write is of the whole file, so they get rarer.
                    with suppress(UsageError):  # `finish` tries again, and reports it.
                        self._write_tasks(path)
                continue
            text = f"The control {trial.id} ran live and was recorded in {path}."
            with self._noting_write(text, "Later runs replay it. Delete it to record again."):
                add_to_cassette(path, trial.agent, trial.task, own, reference)
                remember_variables(self._campaign)


def save_outcome(path: Path, outcome: Outcome, services: Collection[str]) -> None:
    """Replaces a cassette with a trial's result and its recordings of these services, even if it failed."""
    trial, result = outcome.trial, outcome.artifacts.result
    cassette = Cassette({trial.agent: {trial.task: _only(services, outcome.artifacts.recordings)}})
    if result:
        cassette.results[trial.agent] = {trial.task: Reference(recorded=of_services(result, services))}
    write_cassette(path, cassette)


def _only(services: Collection[str], recordings: Recordings) -> Recordings:
    return {name: each for name, each in recordings.items() if name in services}
