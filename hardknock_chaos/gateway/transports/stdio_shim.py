"""What an agent runs in place of a stdio server: it carries the three streams to the gateway and back.

Clients give a server almost no environment and little time to start, so this runs under `python -I -S`,
takes its settings from its arguments and imports only built-in modules.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import posix
import sys

STDIN, STDOUT, STDERR, EXIT = range(4)
"""A frame is one of these, a 4-byte length and the data. The shim's first two hold its token and its folder.
After those, an empty STDIN frame is the end of input."""


def frame(channel: int, data: bytes) -> bytes:
    return bytes([channel]) + len(data).to_bytes(4) + data


def _receive(connection: _socket.socket, size: int) -> bytes:
    data = connection.recv(size, _socket.MSG_WAITALL) if size else b""
    while len(data) < size:
        data += connection.recv(size - len(data)) or posix._exit(1)
    return data


def _when_ready(descriptor: int, *, writing: bool) -> None:
    import select

    select.select([] if writing else [descriptor], [descriptor] if writing else [], [])


def _carry_input(connection: _socket.socket) -> None:
    while True:
        try:
            data = posix.read(0, 65536)
        except BlockingIOError:
            _when_ready(0, writing=False)
            continue
        except OSError:
            data = b""
        connection.sendall(frame(STDIN, data))
        if not data:
            return


def _write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[posix.write(descriptor, data) :]
        except BlockingIOError:
            _when_ready(descriptor, writing=True)
        except OSError:
            return


def _folder() -> bytes:
    try:
        return posix.getcwdb()
    except OSError:
        return b""


def main(port: str, token: str) -> None:
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    connection = _socket.socket()
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    try:
        connection.connect(("127.0.0.1", int(port)))
        connection.sendall(frame(STDIN, token.encode()))
        connection.sendall(frame(STDIN, _folder()))
        _thread.start_new_thread(_carry_input, (connection,))
        while True:
            head = _receive(connection, 5)
            data = _receive(connection, int.from_bytes(head[1:]))
            if head[0] == EXIT:
                posix._exit(data[0])
            _write(head[0], data)
    except OSError:
        posix._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:3])
