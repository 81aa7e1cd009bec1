"""A run of a command-line tool, as a request."""

import hashlib
import re

from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.idempotence import is_idempotent_run
from hardknock_chaos.protocols.messages import Request, Response, header
from hardknock_chaos.protocols.subcommands import read_command

_SUBCOMMAND = re.compile(r"[a-z][a-z-]{0,23}")
_URL_PATH = re.compile(r"https?://[^/?#\s]*(/[^?#\s]*)")


def invocation(program: str, words: bytes, aliases: str = "") -> Request:
    """A run as a request. `words` is the folder and the arguments, joined by NUL; `aliases` are git's."""
    return Request("run", program, (("aliases", aliases),) if aliases else (), words)


class Program(Dialect):
    """The dialect of command-line tools. Arguments may be secret, so it keeps only subcommands and a path."""

    name = "program"
    has_visible_replies = False

    def describe(self, request: Request) -> RequestInfo:
        arguments = request.body.decode(errors="replace").split("\0")[1:]
        aliases = header(request.headers, "aliases") or ""
        command, (sure, possible) = read_command(request.target, arguments, aliases)
        method = command[0] if command and _SUBCOMMAND.fullmatch(command[0]) else "run"
        path = next((url[1] for url in map(_URL_PATH.match, arguments) if url), None)
        return RequestInfo(method, path, tool=request.target, subcommands=sure, possible_methods=possible)

    def refusal(self, request: Request, text: str) -> Response:
        return Response(403, (), text.encode(errors="replace"))

    def digest(self, request: Request) -> str:
        return hashlib.blake2b(request.body, digest_size=8).hexdigest()

    def is_idempotent(self, request: Request, info: RequestInfo) -> bool:
        arguments = request.body.decode(errors="replace").split("\0")[1:]
        return is_idempotent_run(request.target, info.method, arguments)


PROGRAM = Program()
