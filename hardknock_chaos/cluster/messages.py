"""What a worker and its child say to each other. Payloads stay pickled, so the worker never opens one."""

import pickle
import struct
from typing import Literal, NamedTuple

LENGTH = struct.Struct("!Q")


class Message(NamedTuple):
    kind: Literal["open", "run", "cancel", "ready", "refused", "bill", "done"]
    ticket: str = ""
    """Names one attempt at a trial."""
    payload: bytes = b""

    def framed(self) -> bytes:
        body = pickle.dumps(self)
        return LENGTH.pack(len(body)) + body
