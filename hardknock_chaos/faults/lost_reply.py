"""Replies that never arrive."""

from typing import Literal

from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Unsaid
from hardknock_chaos.faults.effects import LoseReply
from hardknock_chaos.protocols.call import Call


class LostReply(Fault):
    """The service does the work; the reply never arrives and the connection closes. On stdio, that ends the
    server."""

    sort_order = 8
    forms = HTTP_FORMS | {"stdio", "program"}

    kind: Literal["lost_reply"] = "lost_reply"

    def strike(self, call: Call, context: FaultContext) -> LoseReply:
        return LoseReply("the work was done, and its reply lost")

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return "replies lost"
