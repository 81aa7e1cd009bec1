"""The real mcp package at both ends, on both transports, with a handshake and without."""

import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio
from mcp import Client, MCPError, StdioServerParameters

from hardknock_chaos.history import Announced, Fired
from tests.support.wire import open_stdio_gateway, open_wire

SERVER = [sys.executable, str(Path(__file__).with_name("real_mcp_server.py"))]
ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
HI = {"text": "hi"}


@pytest.fixture(scope="module")
def url():
    with subprocess.Popen([*SERVER, "http"], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


@pytest.fixture(params=["http", pytest.param("stdio", marks=pytest.mark.slow)])
def connect(request, tmp_path, url):
    @asynccontextmanager
    async def connected(*faults, **options):
        on_http = request.param == "http"
        opening = open_wire(*faults, url=url) if on_http else open_stdio_gateway(tmp_path, SERVER, *faults)
        async with opening as wire:
            shim = StdioServerParameters(command=str(tmp_path / "server"))
            async with Client(address(wire) if on_http else shim, **options) as client:
                yield wire, client

    return connected


def address(wire):
    return f"http://127.0.0.1:{wire.port}/mcp"


@pytest.mark.parametrize("mode", ERAS)
async def test_concurrent_calls_tool_errors_and_a_dropped_tool(connect, mode):
    changed, met = trio.Event(), {}

    async def on_message(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            changed.set()

    async def meet(name):
        met[name] = (await client.call_tool("meet", {"place": mode, "name": name})).content[0].text

    async with connect(
        {"kind": "tool_error", "tool": "flaky", "times": 1},
        {"kind": "tool_error", "tool": "broken", "how": "rpc_error"},
        {"kind": "drop_tool", "tool": "search", "at": 7, "notify": True},
        {"kind": "tool_error", "tool": "fatal", "how": "crash"},
        mode=mode,
        message_handler=on_message,
    ) as (wire, client):
        assert client.protocol_version == ERAS[mode]
        async with trio.open_nursery() as calls:
            calls.start_soon(meet, "a")
            calls.start_soon(meet, "b")
        assert met == {"a": "a", "b": "b"}
        assert [(await client.call_tool("flaky", HI)).is_error for _ in range(2)] == [True, False]
        with pytest.raises(MCPError, match="Internal error"):
            await client.call_tool("broken", HI)
        assert not (await client.call_tool("search", HI)).is_error
        assert not list(wire.history.of(Announced))

        if mode == "legacy":
            await client.call_tool("echo", HI)
            await changed.wait()
        else:
            async with client.listen(tools_list_changed=True) as subscription:
                await client.call_tool("echo", HI)
                await anext(aiter(subscription))
        assert "search" not in [tool.name for tool in (await client.list_tools()).tools]
        with pytest.raises(MCPError, match="Unknown tool: search"):
            await client.call_tool("search", HI)
        if wire.port is None:
            with pytest.raises(MCPError, match="Connection closed"):
                await client.call_tool("fatal", HI)
    assert len(list(wire.history.of(Announced))) == 1


@pytest.mark.parametrize("mode", ERAS)
async def test_a_session_expires_only_where_there_is_one(url, mode):
    async with open_wire({"kind": "expire_session", "at": 2}, url=url) as wire:
        async with Client(address(wire), mode=mode) as client:
            await client.call_tool("echo", HI)
            if mode == "legacy":
                with pytest.raises(MCPError, match=r"(?i)session"):
                    await client.call_tool("echo", HI)
            else:
                await client.call_tool("echo", HI)
        async with Client(address(wire), mode=mode) as client:
            assert (await client.call_tool("echo", HI)).content[0].text == "hi"
        assert any(wire.history.of(Fired)) == (mode == "legacy")


@pytest.mark.parametrize("mode", ERAS)
async def test_an_error_takes_the_place_of_a_result_in_either_framing(url, mode):
    async with (
        open_wire({"kind": "corrupt", "how": "error_in_200", "times": 1}, url=url) as wire,
        Client(address(wire), mode=mode) as client,
    ):
        with pytest.raises(MCPError, match="Internal error"):
            await client.call_tool("echo", HI)
        assert not (await client.call_tool("echo", HI)).is_error


@pytest.mark.parametrize("mode", ERAS)
async def test_legal_quirks_do_the_real_client_no_harm(connect, mode):
    quirks = ({"kind": "quirk", "how": how} for how in ("paged_list", "slice"))
    async with connect(*quirks, {"kind": "corrupt", "how": "oversize", "size": "1KB"}, mode=mode) as (
        _,
        client,
    ):
        pages = [await client.list_tools()]
        while pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
        assert [len(each.tools) for each in pages] == [1, 2, 2, 1]
        text = (await client.call_tool("echo", {"text": "é"})).content[0].text
        assert text.startswith("é\n")
        assert len(text.strip()) > 1024
