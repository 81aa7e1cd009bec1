"""The reflex that turns to another service."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, Self

from hardknock_chaos.history import History
from hardknock_chaos.protocols.dialect import is_transient
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction, ReflexResources, Strategy
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps, unsafe_calls


class Fallback(Strategy):
    """Turn to the service's `fallback`: for these MCP tools or, with none named, whenever it fails."""

    sort_order = 6
    waits_out_errors = False

    algorithm: Literal["fallback"] = "fallback"
    tools: tuple[str, ...] = ()

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        gone = {
            (exchange.request.service, tool)
            for exchange in history.exchanges()
            if exchange.request.protocol == "mcp"
            for fault in exchange.faults
            for tool in fault.tools or ()
        }
        yield from (Symptom(service, "TOOL_UNAVAILABLE", tool=tool) for service, tool in sorted(gone))
        for attempts in unresolved_steps(history):
            last = attempts[-1]
            was_dropped = last.reply and last.reply.ending == "lost" and last.request.path is not None
            if is_transient(last.status) or was_dropped:
                # Another service knows nothing of an Idempotency-Key that this one has seen.
                unsafe = None if last.request.safe_to_repeat or last.turned_away else last.label
                yield replace(symptom_of(attempts, "SERVICE_UNAVAILABLE"), unsafe=unsafe)

    @classmethod
    def suits(cls, resources: ReflexResources, symptom: Symptom) -> bool:
        return resources.has_fallback or symptom.tool is not None

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls(tools=tuple(sorted({each.tool for each in symptoms if each.tool})))

    def summary(self) -> str:
        if not self.tools:
            return "fall back to the other service when this one fails"
        return f"fall back to another source of {', '.join(self.tools)}"

    def needs(self, resources: ReflexResources, symptoms: Sequence[Symptom]) -> str | None:
        where = f"services.{resources.service}"
        if not resources.has_fallback:
            offering = f" that offers {', '.join(self.tools)}" if self.tools else ""
            return f"another service{offering}, named in `{where}.fallback`"
        if unsafe := unsafe_calls(symptoms):
            return f"{', '.join(unsafe)} listed in `{where}.safe_to_repeat`, if it does no harm twice"
        return None

    def react(self, outcome: AttemptOutcome, used: int, draw: float) -> ReflexAction | None:
        has_failed = is_transient(outcome.status) or outcome.internal_error or outcome.ending != "whole"
        applies = outcome.missing_tool in self.tools if self.tools else has_failed
        return ReflexAction("fall_back") if applies and not outcome.server_died else None
