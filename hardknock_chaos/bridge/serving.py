"""The bridge's two transports: stdio and HTTP."""

import signal
import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import trio
import uvicorn

from hardknock_chaos.bridge.auth import behind_auth, token_in
from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.bridge.request_queue import RequestQueue
from hardknock_chaos.bridge.tools import server_for
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.store import open_evidence


def serve_stdio(campaign: Campaign, *, is_trusted: bool) -> None:
    frozen = FrozenCampaign.of(campaign, is_trusted=is_trusted)
    # The SDK's read of stdin cannot be cancelled. A request's process stops by itself once this one is gone.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with closing(RequestQueue(frozen)) as queue:
        server_for(frozen, queue).run()


def serve_http(
    campaign: Campaign, port: int, token_file: Path | None, tell: Callable[[str], None], *, is_trusted: bool
) -> None:
    token_file = (token_file or trio.run(_made_home) / "bridge-token").absolute()
    token = token_in(token_file)
    frozen = FrozenCampaign.of(campaign, [token_file, token_file.resolve()], is_trusted=is_trusted)
    try:
        listening = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}", "Give another --port.") from error
    with listening, closing(RequestQueue(frozen)) as queue:
        port = listening.getsockname()[1]
        app = server_for(frozen, queue).streamable_http_app(json_response=True, stateless_http=True)
        config = uvicorn.Config(
            behind_auth(app, port, token), log_level="error", ws="none", timeout_graceful_shutdown=1
        )
        tell(f"Listening on http://{LOOPBACK}:{port}/mcp\nThe bearer token is in {token_file}")
        uvicorn.Server(config).run([listening])


async def _made_home() -> Path:
    async with open_evidence() as evidence:
        return evidence.home
