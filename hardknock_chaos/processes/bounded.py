"""A byte buffer that keeps the start and the end of a stream of any length."""


class BoundedBytes:
    """A buffer of at most `limit` bytes: half from the head of what was added, and half from the tail."""

    def __init__(self, limit: int) -> None:
        self._tail_limit = limit // 2
        self._head_limit = limit - self._tail_limit
        self._head = bytearray()
        self._tail = bytearray()
        self._left_out = 0

    @property
    def truncated(self) -> bool:
        return self._left_out > 0

    def add(self, chunk: bytes | bytearray) -> None:
        room = self._head_limit - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - self._tail_limit) > 0:
            del self._tail[:excess]
            self._left_out += excess

    def value(self) -> bytes:
        """The kept bytes, with a line in the gap that says how many are missing."""
        gap = b"\n[... %d bytes left out ...]\n" % self._left_out if self.truncated else b""
        return b"".join((self._head, gap, self._tail))
