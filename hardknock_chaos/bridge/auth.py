"""Authentication over HTTP: the bearer token, and the Host and Origin headers that are served."""

import contextlib
import hmac
import os
import re
import secrets
import shlex
import stat
from pathlib import Path

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hardknock_chaos.errors import UsageError

_TOKEN = re.compile(rb"[\w.~+/=-]{16,1000}")


def token_in(file: Path) -> bytes:
    """The token in `file`, which is made if it is missing."""
    try:
        anew = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with contextlib.suppress(FileExistsError), os.fdopen(os.open(file, anew, 0o600), "w") as new:
            new.write(f"{secrets.token_urlsafe(32)}\n")
        with os.fdopen(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as opened:
            status, token = os.fstat(opened.fileno()), (opened.read(4096) or b"").strip()
    except OSError as error:
        raise UsageError(
            f"{file} cannot hold the token: {error.strerror}", "Name a file in a folder of yours."
        ) from error
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise UsageError(
            f"others have access to the token in {file}",
            f"Delete the file to get a new token, or run: chmod 600 {shlex.quote(str(file))}",
        )
    if not _TOKEN.fullmatch(token):
        raise UsageError(
            f"{file} holds no token of 16 or more letters and digits", "Delete the file to get a new token."
        )
    return token


def behind_auth(app: ASGIApp, port: int, token: bytes) -> ASGIApp:
    names = (b"127.0.0.1", b"localhost")
    hosts = {b"%s:%d" % (name, port) for name in names} | set(names if port == 80 else ())
    origins = {b"http://" + host for host in hosts}

    def refusal(scope: Scope) -> PlainTextResponse | None:
        def header(name: bytes) -> bytes:
            return b",".join(value for key, value in scope["headers"] if key == name)

        if header(b"host").lower() not in hosts:
            return PlainTextResponse("This Host is not served.\n", 421)
        if header(b"origin").lower() not in {b"", *origins}:
            return PlainTextResponse("This Origin is not served.\n", 403)
        scheme, _, given = header(b"authorization").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given, token):
            return PlainTextResponse("Send the bridge's bearer token.\n", 401, {"WWW-Authenticate": "Bearer"})
        return None

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refused = None if scope["type"] == "lifespan" else refusal(scope)
        await (refused or app)(scope, receive, send)

    return guarded
