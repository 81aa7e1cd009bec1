"""A trial's events in order, the questions asked of them, and their form as JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile

from hardknock_chaos.history.events import (
    KEYS,
    KIND_OF,
    AnyEvent,
    Event,
    Exited,
    Reacted,
    Replied,
    Requested,
    Restarted,
)
from hardknock_chaos.history.exchanges import SLACK_MS, Exchange, exchanges_in, waits_between
from hardknock_chaos.history.numbering import renumber

_MAX_GROWTH = 5
"""A wait up to this many times the longest earlier one still counts as part of a backoff."""
_BATCH = 500
_encode = json.JSONEncoder(check_circular=False).encode


def _as_dict(event: Event) -> dict[str, object]:
    return {key: getattr(event, key) for key in KEYS[event.type]}


class History:
    """The events of one trial, in the order in which they happened."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events = list(events)

    def of(self, kind: type[AnyEvent]) -> Iterator[AnyEvent]:
        return iter([event for event in self.events if isinstance(event, kind)])

    def exchanges(self) -> list[Exchange]:
        return exchanges_in(self.events)

    def steps(self, exchanges: Iterable[Exchange] | None = None) -> list[list[Exchange]]:
        """The attempts of each step, in the order in which the steps began."""
        attempts: dict[tuple[str, int], list[Exchange]] = {}
        for exchange in exchanges or self.exchanges():
            attempts.setdefault((exchange.request.service, exchange.request.step), []).append(exchange)
        return list(attempts.values())

    def restarts(self) -> list[Event]:
        """The agent's restarts, by a reflex or by a fault."""
        return [
            event
            for event in self.events
            if isinstance(event, Restarted) or (isinstance(event, Reacted) and event.action == "restart")
        ]

    def last_exit(self) -> Exited | None:
        """The agent's final exit. An agent that was restarted has several."""
        return next((event for event in reversed(self.events) if isinstance(event, Exited)), None)

    def _work_until_timeout(self) -> tuple[list[Exchange], float]:
        """The exchanges other than housekeeping, and when the agent's time ran out. Empty if it did not."""
        if (killed := self.last_exit()) is None or killed.exit_code is not None:
            return [], 0
        return [each for each in self.exchanges() if not each.request.housekeeping], killed.at_ms

    def waiting_out(self) -> Replied | None:
        """The refusal whose Retry-After the agent was obeying when its time ran out, if it was."""
        work, killed_ms = self._work_until_timeout()
        if not work or (last := work[-1].reply) is None:
            return None
        if not last.retry_after_ms or last.at_ms + last.retry_after_ms <= killed_ms:
            return None
        sent = work[-1].request
        earlier = (each.reply for each in work[:-1] if each.request.service == sent.service)
        was_hasty = any(
            reply.at_ms - SLACK_MS < sent.at_ms < reply.at_ms + reply.retry_after_ms - SLACK_MS
            for reply in earlier
            if reply and reply.retry_after_ms
        )
        return None if was_hasty else last

    def backing_off(self) -> list[Exchange]:
        """The failed attempts in a row at a call, if the agent's time ran out while it waited to try again.

        The agent was waiting if it was obeying a Retry-After, or its silence was like its earlier waits."""
        work, killed_ms = self._work_until_timeout()
        if not work or (last := work[-1].reply) is None or last.at_ms >= killed_ms:
            return []
        same = (each for each in reversed(work) if each.label == work[-1].label)
        failed = list(takewhile(lambda each: not each.ok, same))[::-1]
        longest = max(waits_between(failed), default=0)
        is_one_more_wait = longest >= SLACK_MS and killed_ms - last.at_ms <= _MAX_GROWTH * longest
        was_killed_asking = last.ending == "abandoned" and killed_ms - last.at_ms < SLACK_MS
        return failed if self.waiting_out() or (is_one_more_wait and not was_killed_asking) else []

    def as_dicts(self) -> list[dict[str, object]]:
        return [_as_dict(event) for event in self.events]

    def to_jsonl(self) -> str:
        # One call of the encoder is far quicker than many. No text can hold the seam: its quotes are escaped.
        batches = (self.events[at : at + _BATCH] for at in range(0, len(self.events), _BATCH))
        arrays = (_encode([_as_dict(event) for event in batch]) for batch in batches)
        return "".join(array[1:-1].replace('}, {"type": ', '}\n{"type": ') + "\n" for array in arrays)

    @classmethod
    def from_jsonl(cls, text: str) -> "History":
        rows = json.loads(f"[{','.join(text.splitlines())}]")
        history = cls(KIND_OF[row.pop("type")](**row) for row in rows)
        renumber(list(history.of(Requested)))
        return history
