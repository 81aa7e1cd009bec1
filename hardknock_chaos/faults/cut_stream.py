"""Streams that end early."""

from typing import Literal

from hardknock_chaos.common.settings import Count
from hardknock_chaos.common.units import counted
from hardknock_chaos.faults.base import Fault, FaultContext, Unsaid, after_events_in_words
from hardknock_chaos.faults.effects import Cut
from hardknock_chaos.protocols.call import Call

_ENDINGS = {"clean": "ended", "abort": "was aborted", "error_event": "ended in an error event"}


class CutStream(Fault):
    """A stream of server-sent events ends early. A reply that is no such stream, or is complete by then, is
    left alone."""

    sort_order = 6

    kind: Literal["cut_stream"] = "cut_stream"
    after_events: Count = 1
    """How many events get through."""
    how: Literal["clean", "abort", "error_event"] = "clean"
    """The body ends in good order, the connection breaks, or the provider's overload event comes last."""

    def strike(self, call: Call, context: FaultContext) -> Cut:
        last = call.dialect.error_event(call.request, context.nonce) if self.how == "error_event" else b""
        detail = f"the stream {_ENDINGS[self.how]} after {counted(self.after_events, 'event')}"
        return Cut(detail, self.after_events, aborts=self.how == "abort", last_event=last)

    def unexercised_hint(self) -> str:
        return self._hint_that_no_reply(f"was a stream of more than {counted(self.after_events, 'event')}")

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        hows = {"abort": "aborted", "error_event": "ending in an error"}
        return f"streams {hows.get(unsaid.pop('how', ''), 'cut short')}{after_events_in_words(unsaid)}"
