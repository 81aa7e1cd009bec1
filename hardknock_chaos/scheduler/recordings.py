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
from hardknock_chaos.studies.study import TrialRequest


class RecordingStore:
    """Making one refuses whatever would keep the run from recording or replaying."""

    def __init__(self, campaign: Campaign, recorded: Sequence[tuple[Trial, Recordings]] = ()) -> None:
        """What a resumed run has `recorded` is its own, though it is in a cassette by now."""
        own = {(trial.agent, trial.task, name) for trial, recordings in recorded for name in recordings}
        self.index = RecordingIndex(name for name, service in campaign.services.items() if service.replay)
        self.cassettes: dict[Path, list[str]] = {}
        """With the services that each one keeps."""
        self.caveats: list[Caveat] = []
        for name, service in campaign.services.items():
            if service.cassette:
                self.cassettes.setdefault(service.cassette, []).append(name)
        subjects = list(product(campaign.agents, campaign.tasks))
        for path, services in self.cassettes.items():
            cassette = read_cassette(path)
            for agent, task in subjects:
                given = [name for name in services if (agent, task, name) not in own]
                self.index.add_from_cassette(agent, task, _only(given, cassette.get(agent, {}).get(task, {})))
        for agent, task in subjects:
            for name in self.index.lacking(agent, task, for_control=True):
                if not campaign.controls:
                    raise UsageError(
                        f"{campaign.file}: there is no recording of the service '{name}' for the agent "
                        f"'{agent}' on the task '{task}', and `controls: 0` makes none.",
                        "Set `controls` to 1 or more, or name a `cassette` that has the recording.",
                    )
                if file := campaign.services[name].cassette:
                    check_writable(file)

    def recordings(self, request: TrialRequest) -> Recordings:
        if request.mutant not in (None, NOOP):  # its requests are its own, and in no recording
            return {}
        return self.index.recordings(
            request.subject.agent, request.subject.task, for_control=request.purpose == "control"
        )

    def restock(self, control: Trial, recordings: Recordings) -> None:
        """Take in what a control of an earlier run recorded, and write no cassette."""
        if self.index.lacking(control.agent, control.task, for_control=False):
            self.index.add_from_control(control.agent, control.task, recordings)

    def keep(self, trial: Trial, recordings: Recordings) -> None:
        if not self.index.add_from_control(trial.agent, trial.task, recordings):
            return
        for path, services in self.cassettes.items():
            own = _only(services, recordings)
            # An agent that has yet to find the gateway must not leave a cassette that its cure strays from.
            if not own or not any(trial.steps):
                continue
            try:
                add_to_cassette(path, trial.agent, trial.task, own)
            except UsageError as error:
                self.caveats.append(
                    Caveat(
                        code="cassette_not_written",
                        text=f"{error.cause} The next run records again.",
                        fix=error.fix,
                    )
                )
            else:
                text = f"The control {trial.id} ran live and was recorded in {path}."
                self.caveats.append(
                    Caveat(
                        code="cassette_recorded",
                        text=text,
                        fix="Later runs replay it. Delete it to record again.",
                    )
                )


def _only(services: list[str], recordings: Recordings) -> Recordings:
    return {name: tape for name, tape in recordings.items() if name in services}
