"""A run of a command-line tool, as a request."""

import hashlib
import re

from hardknock_chaos.protocols.dialect import Dialect, Facts
from hardknock_chaos.protocols.messages import Request

_SUBCOMMAND = re.compile(rb"[a-z][a-z-]{0,23}")
_URL_PATH = re.compile(rb"https?://[^/?#\s]*(/[^?#\s]*)")


def invocation(program: str, words: bytes) -> Request:
    """`words` is the working folder and then the arguments, with NUL between them."""
    return Request("run", program, (), words)


class Program(Dialect):
    """Arguments may hold secrets, so its facts keep only a subcommand and the path of a URL."""

    name = "program"

    def describe(self, request: Request) -> Facts:
        arguments = request.body.split(b"\0")[1:]
        method = arguments[0].decode() if arguments and _SUBCOMMAND.fullmatch(arguments[0]) else "run"
        url = next(filter(None, map(_URL_PATH.match, arguments)), None)
        return Facts(method, url[1].decode(errors="replace") if url else None, tool=request.target)

    def digest(self, request: Request) -> str:
        return hashlib.blake2b(request.body, digest_size=8).hexdigest()


PROGRAM = Program()
