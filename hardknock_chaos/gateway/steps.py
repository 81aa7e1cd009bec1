"""Telling new steps from retries."""

from dataclasses import dataclass

_MOST_OPEN = 4096
"""Beyond these, the oldest request that never succeeded is forgotten."""


@dataclass
class Step:
    number: int
    digest: str
    tool_calls_before: int
    attempts: int = 0

    def again(self) -> int:
        self.attempts += 1
        return self.attempts


class Steps:
    """A request equal to one whose whole, successful reply has not reached the agent is a retry."""

    def __init__(self) -> None:
        self.tool_calls = 0
        self._count = 0
        self._open: dict[str, Step] = {}

    def attempt(self, digest: str, *, calls_a_tool: bool) -> Step:
        step = self._open.get(digest)
        if step is None:
            self._count += 1
            step = self._open[digest] = Step(self._count, digest, self.tool_calls)
            self.tool_calls += calls_a_tool
        while len(self._open) > _MOST_OPEN:
            del self._open[next(iter(self._open))]
        step.again()
        return step

    def settle(self, step: Step) -> None:
        if self._open.get(step.digest) is step:
            del self._open[step.digest]

    def reopen(self, step: Step) -> None:
        self._open.setdefault(step.digest, step)
