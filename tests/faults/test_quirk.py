"""Replies that are legal and unusual."""

import gzip
import json
import select

import pytest

from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.verdicts.case import Case
from tests.properties.test_transparency import chunks_of
from tests.support.wire import answering, fault, ok, open_stdio_wire, open_wire

SLICE = {"kind": "quirk", "how": "slice"}
ECHO = ["sh", "-c", """while read -r line; do echo '{"jsonrpc":"2.0","id":1,"result":"é"}'; done"""]
CALL = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}\n'


@pytest.mark.parametrize("others", [[], [{"kind": "corrupt", "how": "drop_field", "field": "created"}]])
async def test_slices_split_every_character_and_event_and_change_no_byte(others):
    async with open_wire(*others, {**SLICE, "times": 1}, script=[Turn("é 😀")]) as wire:
        sliced, whole = await chunks_of(wire), await chunks_of(wire)
        assert (await wire.exchanges())[0].ok == (not others)
    assert b"".join(sliced) == b"".join(whole)
    assert not any(each in piece for piece in sliced for each in ("é".encode(), "😀".encode(), *whole))


@pytest.mark.parametrize(
    ("reply", "is_split"),
    [
        (ok("café".encode()), True),
        (ok(b'"caf\\u00e9"'), False),
        (ok(gzip.compress("café".encode(), 0, mtime=0), {"content-encoding": "gzip"}), False),
    ],
)
async def test_a_trial_says_when_slices_split_no_character(reply, is_split):
    async with open_wire(SLICE, service=answering(reply)) as wire:
        await wire.request()
        assert (await wire.exchanges())[0].faults
    assert bool(Case(wire.history, [fault(**SLICE)]).untried) != is_split


async def test_a_sliced_line_on_stdio_is_still_one_line(tmp_path):
    async with open_stdio_wire(tmp_path, ECHO, SLICE) as wire:
        await wire.peer.send(CALL)
        assert json.loads(await wire.peer.until(b"\n"))["result"] == "é"
        assert (await wire.exchanges())[0].faults


async def test_the_answer_waits_until_the_noise_has_been_read(tmp_path):
    async with open_stdio_wire(tmp_path, ECHO, {"kind": "quirk", "how": "stderr_noise"}) as wire:
        await wire.peer.send(CALL)
        read = len(await wire.shim.stderr.receive_some())
        assert not select.select([wire.shim.stdout.fileno()], [], [], 0)[0]
        while read < 2**20:
            read += len(await wire.shim.stderr.receive_some())
        assert json.loads(await wire.peer.until(b"\n"))["result"] == "é"


@pytest.mark.parametrize(("pages", "first"), [(["a"], ""), (["abcdefghij"], "a"), (["abc", "de"], "a")])
async def test_a_client_that_follows_the_cursors_gets_the_whole_list_even_after_the_fault_has_ended(
    pages, first
):
    async def service(request, peer):
        place = int(request.json.get("params", {}).get("cursor", 0))
        more = {"nextCursor": str(place + 1)} if pages[place + 1 :] else {}
        await peer.send(ok({"id": 1, "result": {"tools": [{"name": each} for each in pages[place]], **more}}))

    async with open_wire({"kind": "quirk", "how": "paged_list", "times": 1}, service=service) as wire:
        untried, got, asked = [], [], {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        while asked:
            result = (await wire.request("POST", "/", asked)).json["result"]
            got.append("".join(each["name"] for each in result["tools"]))
            untried.append(Case(wire.history, [fault(kind="quirk", how="paged_list")]).untried)
            asked = "nextCursor" in result and {**asked, "params": {"cursor": result["nextCursor"]}}
    assert (got[0], "".join(got)) == (first, "".join(pages))
    assert "never asked for a second page" in untried[0][0]
    assert not untried[-1]
