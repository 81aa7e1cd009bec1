from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import Strategy, Symptom


class Fallback(Strategy):
    """Get a tool that is gone from somewhere else."""

    algorithm: Literal["fallback"] = "fallback"
    tools: tuple[str, ...]

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        gone = {
            (exchange.request.service, tool)
            for exchange in history.exchanges()
            for fault in exchange.faults
            for tool in fault.tools or ()
        }
        return (Symptom(service, "TOOL_UNAVAILABLE", tool=tool) for service, tool in sorted(gone))

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls(tools=tuple(sorted({each.tool for each in symptoms if each.tool})))

    def summary(self) -> str:
        return f"fall back to another source of {', '.join(self.tools)}"

    def needs(self, service: str) -> str:
        return f"another service that offers {', '.join(self.tools)}"
