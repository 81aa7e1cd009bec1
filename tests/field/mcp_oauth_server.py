"""The bank behind the real mcp package's OAuth, which takes only tokens that were asked for its own address.

It prints its port, and that of its authorization server: the same one, or with `apart` another.
"""

import os
import secrets
import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

sockets = [socket.create_server(("127.0.0.1", int(os.environ.get("HK_PORT", 0))))]
if "apart" in sys.argv:
    sockets.append(socket.create_server(("127.0.0.1", 0)))
PORT, ISSUER_PORT = sockets[0].getsockname()[1], sockets[-1].getsockname()[1]
ISSUER = f"http://localhost:{ISSUER_PORT}"


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, given = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=2**40, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=ISSUER)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        own = {"client_id": client.client_id, "scopes": [], "resource": grant.resource}
        self.access[access], self.refresh[refresh] = (
            AccessToken(token=access, **own),
            RefreshToken(token=refresh, **own),
        )
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=86400)

    exchange_refresh_token = exchange_authorization_code


settings = AuthSettings(
    issuer_url=ISSUER,
    resource_server_url=f"http://localhost:{PORT}/mcp",
    validate_token_resource=True,
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("bank", log_level="CRITICAL", auth=settings, auth_server_provider=Provider())


@server.tool()
def get_balance(account: int) -> str:
    return "12"


print(PORT, ISSUER_PORT, flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(sockets)
