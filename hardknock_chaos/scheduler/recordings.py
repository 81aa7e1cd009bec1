"""A run's recordings: read from cassettes, lent to trials, and added to by controls."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.cassettes import add_to_cassette, check_writable, read_cassette
from hardknock_chaos.recordings.index import RecordingIndex
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.scheduler.variables import remember_variables
from hardknock_chaos.studies.study import TrialRequest


class RecordingStore:
    """A run's recordings and cassettes. A campaign that could not record or replay is refused here."""

    def __init__(self, campaign: Campaign, recorded: Sequence[tuple[Trial, Recordings]] = ()) -> None:
        """What a resumed run has `recorded` is not read from the cassettes, though it is in them by now."""
        own = {(trial.agent, trial.task, name) for trial, recordings in recorded for name in recordings}
        self.index = RecordingIndex(name for name, service in campaign.services.items() if service.replay)
        self._strict = [name for name, service in campaign.services.items() if service.replay == "strict"]
        self._cassettes: dict[Path, list[str]] = {}
        """By file, the services whose recordings it holds."""
        self._campaign = campaign
        self.caveats: list[Caveat] = []
        for name, service in campaign.services.items():
            if service.cassette:
                self._cassettes.setdefault(service.cassette, []).append(name)
        subjects = list(product(campaign.agents, campaign.tasks))
        for path, services in self._cassettes.items():
            cassette = read_cassette(path).recordings
            for agent, task in subjects:
                given = [name for name in services if (agent, task, name) not in own]
                self.index.add_from_cassette(agent, task, _only(given, cassette.get(agent, {}).get(task, {})))
        for agent, task in subjects:
            for name in self.index.lacking(agent, task, for_control=True):
                if name in self._strict:
                    raise UsageError(
                        f"{campaign.file}: there is no recording of the service '{name}' for the agent "
                        f"'{agent}' on the task '{task}', and `replay: strict` makes none.",
                        "To record it, give it a `cassette` and `replay: all` for one run, which reaches "
                        "the real service. Or run `hardknock-chaos scan` again.",
                    )
                if not campaign.controls:
                    raise UsageError(
                        f"{campaign.file}: there is no recording of the service '{name}' for the agent "
                        f"'{agent}' on the task '{task}', and `controls: 0` makes none.",
                        "Set `controls` to 1 or more, or name a `cassette` that has the recording.",
                    )
                if file := campaign.services[name].cassette:
                    check_writable(file)

    def recordings(self, request: TrialRequest) -> Recordings:
        agent, task = request.subject.agent, request.subject.task
        recordings = self.index.recordings(agent, task, for_control=request.purpose == "control")
        # A mutant's requests are in no recording, so it gets the real service wherever that is allowed.
        return recordings if request.mutant in (None, NOOP) else _only(self._strict, recordings)

    def keep(self, trial: Trial, recordings: Recordings) -> None:
        """Use a live control's recordings for the later trials, and write them to their cassettes."""
        if not self.index.add_from_control(trial.agent, trial.task, recordings):
            return
        for path, services in self._cassettes.items():
            own = _only(services, recordings)
            # An agent that bypassed the gateway leaves no cassette, which it could not replay once mended.
            if not own or not any(trial.steps):
                continue
            if short := [name for name in own if len(own[name]["exchanges"]) < trial.steps.get(name, 0)]:
                text = (
                    f"The control {trial.id} got no sound reply to a request to {short[0]}, so a replay "
                    f"would stray, and {path} was not written. The next run records again."
                )
                fix = f"See what the service answered: hardknock-chaos show {trial.id}"
                self.caveats.append(Caveat(code="cassette_not_written", text=text, fix=fix))
                continue
            try:
                add_to_cassette(path, trial.agent, trial.task, own)
                remember_variables(self._campaign)
            except UsageError as error:
                text = f"{error.cause} The next run records again."
                self.caveats.append(Caveat(code="cassette_not_written", text=text, fix=error.fix))
            else:
                text = f"The control {trial.id} ran live and was recorded in {path}."
                fix = "Later runs replay it. Delete it to record again."
                self.caveats.append(Caveat(code="cassette_recorded", text=text, fix=fix))


def _only(services: list[str], recordings: Recordings) -> Recordings:
    return {name: each for name, each in recordings.items() if name in services}
