"""Signs in with the real mcp client's OAuth flow, and reads two balances. Usage: URL renews|keeps PAUSE"""

import sys

import anyio
import httpx2
from mcp import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp
from mcp.client.streamable_http import streamable_http_client

URL, HABIT, PAUSE = sys.argv[1:]


async def consent(auth, challenge):
    async with httpx2.AsyncClient() as browser:
        answer = await browser.get((await auth.start_authorization(challenge=challenge)).url)
    await auth.finish_authorization(answer.headers["location"])


async def main():
    app = OAuthApp(
        "agent",
        store=InMemoryOAuthStore(),
        redirect_uri="http://127.0.0.1:9/{issuer_hash}/back",
        authorization_handler=consent,
    )
    sent = []

    async def remember(request):
        sent.append(request.headers.get("authorization"))

    async with (
        httpx2.AsyncClient(auth=app.auth(URL, user_id="ada"), event_hooks={"request": [remember]}) as http,
        Client(streamable_http_client(URL, http_client=http)) as client,
    ):
        if HABIT == "keeps":
            http.auth, http.headers["authorization"] = None, sent[-1]
        for account in (1, 2):
            print((await client.call_tool("get_balance", {"account": account})).content[0].text)
            await anyio.sleep(float(PAUSE) * (account == 1))


anyio.run(main)
