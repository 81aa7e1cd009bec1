"""A reply's body, kept to be read once it is whole."""

from hardknock_chaos.protocols.messages import MAX_DOCUMENT_BYTES


class BodyBuffer:
    """Past its limit it keeps nothing. It holds the pieces themselves, so that several sinks share them."""

    def __init__(self, length: int | None = None, limit: int = MAX_DOCUMENT_BYTES) -> None:
        self.size = 0
        self.is_too_large = (length or 0) > limit
        self._limit = limit
        self._pieces: list[bytes] = []

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size > self._limit:
            self.is_too_large, self._pieces = True, []
        elif not self.is_too_large:
            self._pieces.append(piece)

    def value(self) -> bytes:
        return b"".join(self._pieces)
