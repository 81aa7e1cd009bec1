"""How a run tells its caller what it is doing."""

from typing import Protocol, runtime_checkable

from hardknock_chaos.results import Trial


class Progress(Protocol):
    """The callbacks through which a run reports what it is doing."""

    def run_started(self, run: str, campaign: str, seed: int, planned: int) -> None: ...

    def trial_started(self, trial_id: str, label: str) -> None: ...

    def trial_ended(self, trial: Trial, label: str) -> None: ...

    def note(self, text: str) -> None: ...


@runtime_checkable
class Forecasts(Protocol):
    """A `Progress` that also wants to know, every few seconds, how long the run is likely to be."""

    def forecast(self, trials: int, seconds_allowed: float) -> None:
        """`trials` takes the place of `planned`. `seconds_allowed` is what is left of `limits.duration`."""


class Silence:
    """The progress of a run that nobody watches."""

    def run_started(self, run: str, campaign: str, seed: int, planned: int) -> None: ...

    def trial_started(self, trial_id: str, label: str) -> None: ...

    def trial_ended(self, trial: Trial, label: str) -> None: ...

    def note(self, text: str) -> None: ...
