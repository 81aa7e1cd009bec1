"""Finds, by free replays, the least that the campaign needs for the recorded run to repeat itself."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hardknock_chaos.evidence.home import using_home
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.scan import variables
from hardknock_chaos.scan.draft import Draft
from hardknock_chaos.scan.one_trial import OneTrial, end_if_interrupted
from hardknock_chaos.trial.spec import Outcome
from hardknock_chaos.verdicts.like_control.results import file_lines, lacking, of_services

_SPARE_SECONDS = 60


class Replay(NamedTuple):
    """A replay with no fault, and how much of the recorded run it lacks: None if it went wrong."""

    outcome: Outcome
    lacks: int | None


class Settled(NamedTuple):
    """A draft that repeats the recorded run, or else the one that came nearest."""

    draft: Draft
    replay: Replay
    left_out: Sequence[str] = ()
    """The services without which it does."""


@dataclass(frozen=True)
class Settler:
    """`offered` are the variables that the `recorded` run had."""

    recorded: Outcome
    offered: Sequence[str]
    note: Callable[[str], None]
    _tried: dict[str, Replay] = field(default_factory=dict)

    def settle(self, draft: Draft) -> Settled:
        """`draft` has the variables that the agent is likely to read."""
        if (first := self._replay(draft)).lacks == 0:
            return Settled(draft, first)
        best = self._replay(replace(draft, pass_env=self.offered))
        if best.lacks is not None:
            draft = self._with_needed_variables(draft, best.lacks)
            return Settled(draft, self._replay(draft))
        if (noisy := self._noisy_service(best.outcome)) and len(draft.services) > 1:
            without = self.settle(draft.with_only(draft.services.keys() - {noisy}))
            if without.replay.lacks == 0:
                return without._replace(left_out=(noisy, *without.left_out))
        return Settled(draft, best)

    def _with_needed_variables(self, draft: Draft, lacks: int) -> Draft:
        def works(names: Sequence[str]) -> bool:
            own = self._replay(replace(draft, pass_env=sorted(names))).lacks
            return own is not None and own <= lacks

        if works(draft.pass_env):
            return draft
        self.note("Finding out which of your variables it needs.")
        others = [name for name in self.offered if name not in draft.pass_env]
        return replace(
            draft, pass_env=sorted([*draft.pass_env, *variables.needed(draft.pass_env, others, works)])
        )

    def _noisy_service(self, replay: Outcome) -> str | None:
        """The service at which a replay strayed, unless it is a model. Traces and telemetry never repeat."""
        exchanges = replay.artifacts.history.exchanges()
        strays = (each.request for each in exchanges if each.reply and each.reply.source == "gateway")
        models = {each.request.service for each in exchanges if each.request.model}
        return next((each.service for each in strays if each.service not in models), None)

    def _replay(self, draft: Draft) -> Replay:
        if (text := draft.text()) not in self._tried:
            outcome = self.unstored(draft)
            self._tried[text] = Replay(outcome, self._lacks(outcome, draft))
        return self._tried[text]

    def unstored(self, draft: Draft, *faults: Fault) -> Outcome:
        """A trial that shows nothing about the agent, and so is kept out of the user's evidence."""
        seconds = round(3 * (self.recorded.trial.duration_ms or 0) / 1000) + _SPARE_SECONDS
        campaign = replace(draft, experiment={"agent": {"timeout": f"{seconds}s"}}).load()
        with tempfile.TemporaryDirectory() as home, using_home(home):
            outcome, result = OneTrial(campaign, faults=faults)()
        end_if_interrupted(result)
        return outcome

    def _lacks(self, replay: Outcome, draft: Draft) -> int | None:
        recorded, result = self.recorded.artifacts.result, replay.artifacts.result
        if not (replay.trial.succeeded and recorded and result):
            return None
        missing = lacking(of_services(recorded, draft.services), result)
        return len(missing.stdout) + len(file_lines(missing)) + len(missing.writes) + len(missing.calls)
