"""A run's recordings: read from cassettes, lent to trials, and added to by controls."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import NOOP
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.cassettes import add_to_cassette, check_writable, read_cassette
from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.recordings.shelf import Shelf
from hardknock_chaos.recordings.tape import Tapes
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.studies.study import Order


class Library:
    """Making one refuses whatever would keep the run from recording or replaying."""

    def __init__(self, campaign: Campaign, recorded: Sequence[tuple[Trial, Tapes]] = ()) -> None:
        """What a resumed run has `recorded` is its own, though it is in a cassette by now."""
        own = {(trial.agent, trial.task, name) for trial, tapes in recorded for name in tapes}
        self.shelf = Shelf(name for name, service in campaign.services.items() if service.replay)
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
                self.shelf.stock(agent, task, _only(given, cassette.get(agent, {}).get(task, {})))
        for agent, task in subjects:
            for name in self.shelf.lacking(agent, task, for_control=True):
                if not campaign.controls:
                    raise UsageError(
                        f"{campaign.file}: there is no recording of the service '{name}' for the agent "
                        f"'{agent}' on the task '{task}', and `controls: 0` makes none.",
                        "Set `controls` to 1 or more, or name a `cassette` that has the recording.",
                    )
                if file := campaign.services[name].cassette:
                    check_writable(file)

    def tapes(self, order: Order) -> Tapes:
        if order.mutant not in (None, NOOP):  # its requests are its own, and in no recording
            return {}
        return self.shelf.tapes(
            order.subject.agent, order.subject.task, for_control=order.purpose == "control"
        )

    async def restock(self, trials: Sequence[Trial], evidence: Evidence) -> None:
        """Take in what the controls of an earlier run recorded."""
        for trial in trials:
            lacking = self.shelf.lacking(trial.agent, trial.task, for_control=False)
            if lacking and trial.purpose == "control" and trial.succeeded:
                stored = await evidence.load_trial(trial.id)
                self.shelf.offer(trial.agent, trial.task, stored.artifacts.recordings)

    def keep(self, trial: Trial, tapes: Tapes) -> None:
        if not self.shelf.offer(trial.agent, trial.task, tapes):
            return
        for path, services in self.cassettes.items():
            own = _only(services, tapes)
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


def _only(services: list[str], tapes: Tapes) -> Tapes:
    return {name: tape for name, tape in tapes.items() if name in services}
