"""What an agent runs in place of a program: it asks the gateway, and then becomes the real program.

It stays, as the program's parent, only if a fault is to act on the output. It runs under
`python -I -S` on every call, so the common path imports only built-in modules.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

BECOME, WATCH, RELEASE, DISCARD, FAIL, QUERY = range(6)
"""The gateway's commands, framed as for the stdio shim. FAIL carries an exit code and a text for stderr, and
QUERY the arguments of a run whose output the gateway wants first."""
OUTPUT, ENDED = b"output", b"ended"
"""What the shim says of a program that it watches."""

_POLL_SECONDS = 0.02
_PR_SET_PDEATHSIG = 1


class _Gateway:
    def __init__(self, port: int) -> None:
        self.data = b""
        """What the last command carried."""
        self._socket = _socket.socket()
        self._socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        self._socket.connect(("127.0.0.1", port))

    def say(self, data: bytes) -> None:
        self._socket.sendall(b"\0" + len(data).to_bytes(4) + data)

    def command(self) -> int:
        head = self._take(5)
        self.data = data = self._take(int.from_bytes(head[1:]))
        if head[0] == FAIL:
            _fail(data[0], data[1:])
        return head[0]

    def _take(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += self._socket.recv(size - len(data)) or posix._exit(1)
        return data


def _fail(code: int, text: bytes) -> None:
    try:
        posix.write(2, text)
    finally:
        posix._exit(code)


def _become(name: str, arguments: list[str], folder: str, usual_folder: str) -> None:
    """The shim's folder leaves PATH, so that a wrapper which calls its namesake cannot loop."""
    env, own = posix.environ, _encoded(folder)
    entries = env.get(b"PATH", b"").split(b":") if b"PATH" in env else []
    if own in entries:
        env[b"PATH"] = b":".join(entry for entry in entries if entry != own)
        entries = [entry for entry in entries[entries.index(own) :] if entry != own]
    for entry in [*entries, *filter(None, [_encoded(usual_folder)])]:
        path = (entry or b".") + b"/" + _encoded(name)
        try:
            posix.execve(path, [name, *arguments], env)
        except OSError as error:
            if error.errno == 8:  # ENOEXEC: a script with no #! line
                posix.execve("/bin/sh", [b"sh", path, *map(_encoded, arguments)], env)
    _fail(127, _encoded(f"{name}: command not found\n"))


def _output_of(name: str, arguments: list[str], folder: str, usual_folder: str) -> bytes:
    reader, writer = posix.pipe()
    if not (child := posix.fork()):
        posix.dup2(writer, 1)
        for number in (0, 2):
            posix.dup2(posix.open("/dev/null", posix.O_RDWR), number)
        _become(name, arguments, folder, usual_folder)
    posix.close(writer)
    output = b"".join(iter(lambda: posix.read(reader, 65536), b""))
    posix.close(reader)
    posix.waitpid(child, 0)
    return output


def _encoded(text: str) -> bytes:
    return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def _fork() -> tuple[int, dict[int, int]]:
    """The child's pid, or 0 in the child, and for each pipe from it the descriptor that it stands for."""
    import ctypes
    import os

    is_merged = os.path.sameopenfile(1, 2)
    out = os.pipe()
    err = out if is_merged else os.pipe()
    if child := os.fork():
        for writer in {out[1], err[1]}:
            os.close(writer)
        for number in (_signal.SIGHUP, _signal.SIGINT, _signal.SIGQUIT, _signal.SIGTERM):
            _signal.signal(number, lambda number, _: _pass_on(child, number))
    else:
        if sys.platform == "linux":  # SIGKILL cannot be passed on
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, _signal.SIGKILL)
        os.dup2(out[1], 1)
        os.dup2(err[1], 2)
    return child, {err[0]: 2, out[0]: 1}


def _pass_on(child: int, number: int) -> None:
    """The caller has given up, and must not be kept waiting for output that a fault holds."""
    posix.kill(child, number)
    posix.waitpid(child, 0)
    _die_of(number)


def _die_of(number: int) -> None:
    if number != _signal.SIGKILL:
        _signal.signal(number, _signal.SIG_DFL)
    posix.kill(posix.getpid(), number)


def _watch(gateway: _Gateway, child: int, pipes: dict[int, int]) -> None:
    from select import select

    select(list(pipes), [], [])
    gateway.say(OUTPUT)
    is_released = gateway.command() == RELEASE
    ended = status = 0
    # Once the program has ended, take only what is there: its daemon may hold the pipes for ever.
    while (
        ready := select(list(pipes), [], [], 0 if ended else _POLL_SECONDS)[0] if pipes else []
    ) or not ended:
        for pipe in ready:
            if not (data := posix.read(pipe, 65536)):
                del pipes[pipe]
            while data and is_released:
                select([], [pipes[pipe]], [])
                data = data[posix.write(pipes[pipe], data) :]
        if not ended:
            ended, status = posix.waitpid(child, posix.WNOHANG if pipes else 0)
    for number in (_signal.SIGHUP, _signal.SIGINT, _signal.SIGQUIT, _signal.SIGTERM):
        _signal.signal(number, _signal.SIG_DFL)
    gateway.say(ENDED)
    gateway.command()
    if (code := posix.waitstatus_to_exitcode(status)) < 0:
        _die_of(-code)
    posix._exit(code)


def main(port: str, token: str, name: str, folder: str, usual: str, ctype: str, *arguments: str) -> None:
    # Undo what Python did on starting, which the program would inherit.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    if _signal.getsignal(_signal.SIGINT) != _signal.SIG_IGN:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    posix.environ.pop(b"LC_CTYPE", None)
    if ctype:
        posix.environ[b"LC_CTYPE"] = _encoded(ctype)
    try:
        gateway = _Gateway(int(port))
        gateway.say(token.encode())
        gateway.say(b"\0".join([posix.environ.get(b"PWD", b""), *map(_encoded, arguments)]))
        if (command := gateway.command()) == QUERY:
            query = gateway.data.decode(sys.getfilesystemencoding(), "surrogateescape").split("\0")
            gateway.say(_output_of(name, query, folder, usual))
            command = gateway.command()
        if command == WATCH:
            child, pipes = _fork()
            if child:
                _watch(gateway, child, pipes)
    except OSError as error:
        _fail(126, _encoded(f"{name}: {error.strerror}\n"))
    _become(name, list(arguments), folder, usual)


if __name__ == "__main__":
    main(*sys.argv[1:])
