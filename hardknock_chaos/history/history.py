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
    Fired,
    Forwarded,
    Reacted,
    Replied,
    Requested,
)
from hardknock_chaos.history.exchanges import Exchange, Try, waits_between

SLACK_MS = 100
"""A reply is stamped just after the agent can read it, so a punctual retry can look a little early."""
_STEEPEST_GROWTH = 5
"""How much longer than any before it a wait may be, and still be taken for part of a backoff."""
_BATCH = 500
_encode = json.JSONEncoder(check_circular=False).encode


def _as_dict(event: Event) -> dict[str, object]:
    return {key: getattr(event, key) for key in KEYS[event.type]}


class History:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events = list(events)

    def of(self, kind: type[AnyEvent]) -> Iterator[AnyEvent]:
        return iter([event for event in self.events if isinstance(event, kind)])

    def exchanges(self) -> list[Exchange]:
        by_id = {event.request: Exchange(event) for event in self.of(Requested)}
        for event in self.events:
            if isinstance(event, Fired) and event.request is not None:
                by_id[event.request].faults.append(event)
                by_id[event.request].tries[-1].was_hit = True
            elif isinstance(event, Forwarded):
                by_id[event.request].forwards.append(event)
                by_id[event.request].tries[-1].forwards += 1
            elif isinstance(event, Reacted) and event.request is not None and event.replaces_an_attempt:
                by_id[event.request].tries[-1].replaced_by = event
                by_id[event.request].tries.append(Try())
            elif isinstance(event, Replied):
                by_id[event.request].reply = event
        return list(by_id.values())

    def steps(self, exchanges: Iterable[Exchange] | None = None) -> list[list[Exchange]]:
        """The attempts of each step, in the order in which the steps began."""
        attempts: dict[tuple[str, int], list[Exchange]] = {}
        for exchange in exchanges or self.exchanges():
            attempts.setdefault((exchange.request.service, exchange.request.step), []).append(exchange)
        return list(attempts.values())

    def last_exit(self) -> Exited | None:
        """An agent that was restarted has several."""
        return next((event for event in reversed(self.events) if isinstance(event, Exited)), None)

    def waiting_out(self) -> Replied | None:
        """The refusal whose Retry-After the agent was obeying when its time ran out, if it was."""
        killed = self.last_exit()
        if killed is None or killed.exit_code is not None:
            return None
        work = [each for each in self.exchanges() if not each.request.housekeeping]
        if not work or (last := work[-1].reply) is None:
            return None
        if last.at_ms + (last.retry_after_ms or 0) <= killed.at_ms or not last.retry_after_ms:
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

        It did if it was obeying a Retry-After, or had been silent for little longer than between them."""
        killed = self.last_exit()
        if killed is None or killed.exit_code is not None:
            return []
        work = [each for each in self.exchanges() if not each.request.housekeeping]
        if not work or (last := work[-1].reply) is None or last.at_ms >= killed.at_ms:
            return []
        same = (each for each in reversed(work) if each.label == work[-1].label)
        failed = list(takewhile(lambda each: not each.ok, same))[::-1]
        longest = max(waits_between(failed), default=0)
        is_one_more_wait = longest >= SLACK_MS and killed.at_ms - last.at_ms <= _STEEPEST_GROWTH * longest
        was_killed_asking = last.ending == "abandoned" and killed.at_ms - last.at_ms < SLACK_MS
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
        return cls(KIND_OF[row.pop("type")](**row) for row in rows)
