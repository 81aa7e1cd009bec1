"""The framing of JSON-RPC on stdio: one message a line."""

MAX_LINE_BYTES = 64 * 2**20


class LineTooLong(Exception):
    """A peer sent a line of more than `MAX_LINE_BYTES`."""


class LineSplitter:
    """Cuts a byte stream into lines."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk completes, without their newlines. An empty chunk ends the last."""
        *lines, rest = chunk.split(b"\n") if chunk or not self._pending else (b"", b"")
        if lines:
            lines[0] = bytes(self._pending) + lines[0]
            self._pending.clear()
        self._pending += rest
        if len(self._pending) > MAX_LINE_BYTES:
            raise LineTooLong(f"a line is over {MAX_LINE_BYTES // 2**20} MB")
        return lines
