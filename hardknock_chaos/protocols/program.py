"""A run of a command-line tool, as a request."""

import hashlib
import re

from hardknock_chaos.protocols.dialect import Dialect, Facts
from hardknock_chaos.protocols.idempotence import is_idempotent_run
from hardknock_chaos.protocols.messages import Request

_SUBCOMMAND = re.compile(rb"[a-z][a-z-]{0,23}")
_URL_PATH = re.compile(rb"https?://[^/?#\s]*(/[^?#\s]*)")
_GIT_OPTIONS_WITH_A_VALUE = b"-C -c --git-dir --work-tree --namespace --config-env --attr-source".split()
_GIT_HELP = (b"-h", b"--help")


def invocation(program: str, words: bytes) -> Request:
    """`words` is the working folder and then the arguments, with NUL between them."""
    return Request("run", program, (), words)


class Program(Dialect):
    """Arguments may hold secrets, so its facts keep only a subcommand and the path of a URL."""

    name = "program"

    def describe(self, request: Request) -> Facts:
        arguments = request.body.split(b"\0")[1:]
        rest = _past_gits_options(arguments) if request.target == "git" else arguments
        words = [each.decode() for each in rest if _SUBCOMMAND.fullmatch(each)]
        method = words[0] if words and _SUBCOMMAND.fullmatch(rest[0]) else "run"
        # Which of another program's options take a value is not known.
        possible = tuple(words) if words and rest[0].startswith((b"-", b"+")) else ()
        url = next(filter(None, map(_URL_PATH.match, arguments)), None)
        path = url[1].decode(errors="replace") if url else None
        return Facts(method, path, tool=request.target, possible_methods=possible)

    def digest(self, request: Request) -> str:
        return hashlib.blake2b(request.body, digest_size=8).hexdigest()

    def is_idempotent(self, request: Request, facts: Facts) -> bool:
        arguments = request.body.decode(errors="replace").split("\0")[1:]
        return is_idempotent_run(request.target, facts.method, arguments)


def _past_gits_options(arguments: list[bytes]) -> list[bytes]:
    at = 0
    while at < len(arguments) and arguments[at].startswith(b"-"):
        if arguments[at] in _GIT_HELP:
            return []
        at += 2 if arguments[at] in _GIT_OPTIONS_WITH_A_VALUE else 1
    return arguments[at:]


PROGRAM = Program()
