"""The gateway's end of a shim's connection, and the executable that starts the shim."""

import hmac
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import trio

from hardknock_chaos.gateway.net import transfer
from hardknock_chaos.gateway.net.transfer import HungUp
from hardknock_chaos.gateway.transports.stdio_shim import frame

_MAX_FRAME_BYTES = 8 * 2**20


def write_launcher(
    path: Path,
    shim: Path,
    arguments: Sequence[str],
    *,
    variables: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> None:
    """Write a script that runs `shim` with `arguments`, then the caller's values of `variables`."""
    command = shlex.join([sys.executable, "-I", "-S", str(shim), *arguments])
    command += "".join(f' "${name}"' for name in variables)
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in (env or {}).items())
    path.write_text(f'#!/bin/sh\n{exports}exec {command} "$@"\n')
    path.chmod(0o700)


class ShimLink:
    """A connection to a shim, which carries frames."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream = stream
        self._received = bytearray()
        self._sending = trio.StrictFIFOLock()

    async def presents(self, token: str) -> bool:
        """Other users of this machine can reach the port; only the trial's own shim knows the token."""
        return hmac.compare_digest(await self.receive(), token.encode())

    async def receive(self) -> bytes:
        """The data of the next frame."""
        size = int.from_bytes((await self._take(5))[1:])
        if size > _MAX_FRAME_BYTES:
            raise HungUp
        return await self._take(size)

    async def send(self, channel: int, data: bytes) -> None:
        async with self._sending:
            await transfer.send(self._stream, frame(channel, data))

    async def _take(self, size: int) -> bytes:
        while len(self._received) < size:
            if not (data := await transfer.receive(self._stream)):
                raise HungUp
            self._received += data
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken
