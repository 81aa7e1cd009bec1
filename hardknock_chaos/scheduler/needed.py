"""Which services an agent calls in every control that succeeds."""

from hardknock_chaos.results import Trial


class NeededServices:
    def __init__(self) -> None:
        self._called: dict[tuple[str, str], frozenset[str]] = {}

    def observe(self, trial: Trial) -> None:
        if trial.purpose == "control" and trial.succeeded:
            called = frozenset(service for service, steps in trial.steps.items() if steps)
            subject = (trial.agent, trial.task)
            self._called[subject] = self._called.get(subject, called) & called

    def of(self, agent: str, task: str) -> frozenset[str]:
        return self._called.get((agent, task), frozenset())
