"""An error's body says whose fault it is, also when the client leaves at its head."""

import pytest
import trio
import trio.testing

from hardknock_chaos.gateway.backends import error_bodies
from hardknock_chaos.history import Noted, Replied
from tests.support.wire import chunk, open_wire

HEAD = b"HTTP/1.1 400 Bad Request\r\ntransfer-encoding: chunked\r\n\r\n"
NO_CREDIT = [b"Your credit ", b"balance is too low.", b""]
KEY = {"authorization": "Bearer first-key"}


def late_body(pieces, *, then_close=False):
    """A service that sends the body only once the event is set, and that event."""
    go_on = trio.Event()

    async def service(request, peer):
        await peer.send(HEAD)
        await go_on.wait()
        for piece in pieces:
            await peer.send(chunk(piece))
        if then_close:
            await peer.close()

    return service, go_on


async def take_the_head(wire):
    client = await wire.connect()
    await client.ask(headers=KEY)
    assert (await client.head()).status == 400
    return client


def blamed(wire):
    [reply] = wire.history.of(Replied)
    notes = [note.text for note in wire.history.of(Noted)]
    assert reply.upstream_trouble == bool(notes)
    return " ".join(notes)


@pytest.mark.parametrize("hangs_up", [True, False], ids=["hangs-up", "still-connected"])
@pytest.mark.parametrize(
    ("pieces", "words"),
    [
        (NO_CREDIT, "run dry"),
        ([b'{"reason": "API_KEY_INVALID"}', b""], "refused a key"),
        ([b"The billing address is missing", b""], ""),
        ([b"Your "], "did not finish"),
    ],
)
async def test_a_body_that_comes_after_the_agent_has_ended_is_read(pieces, words, hangs_up):
    service, go_on = late_body(pieces, then_close=True)
    async with open_wire(service=service) as wire:

        async def send_the_body():
            await wire.until(Replied)
            await trio.testing.wait_all_tasks_blocked()
            go_on.set()

        client = await take_the_head(wire)
        if hangs_up:
            await client.close()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(send_the_body)
            await wire.gateway.stop_injecting()
            said = blamed(wire)
    assert words in said if words else not said


async def test_a_body_that_never_comes_is_not_waited_for_for_ever(monkeypatch):
    monkeypatch.setattr(error_bodies, "PATIENCE", 0.01)
    async with open_wire(service=late_body(NO_CREDIT)[0]) as wire:
        await (await take_the_head(wire)).close()
        await wire.until(Noted)
        assert "did not finish" in blamed(wire)


async def test_a_client_that_stays_gets_the_head_first_and_then_each_piece():
    service, go_on = late_body(NO_CREDIT)
    async with open_wire(service=service) as wire:
        client = await take_the_head(wire)
        go_on.set()
        assert [await client.chunk() for _ in NO_CREDIT] == NO_CREDIT
        await wire.gateway.stop_injecting()
        assert blamed(wire).count("run dry") == 1


async def test_a_check_that_leaves_at_the_head_has_judged_nothing():
    service, go_on = late_body(NO_CREDIT)
    async with open_wire(service=service) as wire:
        await wire.gateway.stop_injecting()
        await (await take_the_head(wire)).close()
        await trio.testing.wait_all_tasks_blocked()
        go_on.set()
        await wire.gateway.error_bodies.wait()
        assert "run dry" in wire.gateway.recorder.take_passthrough_problem()
