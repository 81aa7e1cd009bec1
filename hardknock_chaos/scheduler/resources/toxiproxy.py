"""The one Toxiproxy server of a run."""

import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.gateway.net.toxiproxy import Toxiproxy
from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.trial.services.ports import accepts, reserved_port

_VARIABLE = "HARDKNOCK_CHAOS_TOXIPROXY"
_START_TIMEOUT = 30.0
_HOW_TO_INSTALL = f"""\
Install it with `brew install toxiproxy`, or with Go:
    go install github.com/Shopify/toxiproxy/v2/cmd/server@v2.11.0
  and put the `server` in Go's bin folder on PATH as `toxiproxy-server`.
  Or set {_VARIABLE} to a server that already runs, like 127.0.0.1:8474."""


@asynccontextmanager
async def open_toxiproxy(campaign: Campaign, supervisor: Supervisor) -> AsyncIterator[Toxiproxy | None]:
    needy = [name for name, service in campaign.services.items() if service.form == "tcp"]
    if not needy:
        yield None
    elif address := os.environ.get(_VARIABLE, "").strip():
        yield await _configured(address)
    elif program := shutil.which("toxiproxy-server"):
        async with _started(Path(program).absolute(), supervisor) as server:
            yield server
    else:
        cause = f"{campaign.file}: the tcp service '{needy[0]}' needs toxiproxy-server, which is not on PATH"
        raise UsageError(cause, _HOW_TO_INSTALL)


async def _configured(address: str) -> Toxiproxy:
    found = re.fullmatch(r"(?:http://)?(localhost|127(?:\.[0-9]{1,3}){3}|\[::1\]):([0-9]{1,5})/?", address)
    if not found:
        fix = "Write it like 127.0.0.1:8474. The server must share this machine's loopback."
        raise UsageError(f"{_VARIABLE} is not a loopback host and a port", fix)
    server = Toxiproxy(found[1], int(found[2]))
    try:
        await server.check()
    except HarnessError as error:
        fix = f"Start it, or unset {_VARIABLE} to have toxiproxy-server started from PATH."
        raise UsageError(error.cause, fix) from error
    return server


@asynccontextmanager
async def _started(program: Path, supervisor: Supervisor) -> AsyncIterator[Toxiproxy]:
    with reserved_port() as port:
        argv = [str(program), "-host", LOOPBACK, "-port", str(port)]
        env = {"LOG_LEVEL": "fatal", "PATH": os.environ.get("PATH", os.defpath)}  # nothing reads its log
        async with supervisor.start(argv, env=env, cwd=Path("/")) as process:
            ready = False
            with trio.move_on_after(_START_TIMEOUT):
                ready = await accepts(port, process)
            if not ready:
                raise UsageError(f"{program} did not start listening", _HOW_TO_INSTALL)
            yield Toxiproxy(LOOPBACK, port)
