import pytest
import trio
import trio.testing

from hardknock_chaos.gateway.net.transfer import HungUp
from hardknock_chaos.gateway.transports.outbox import Outbox


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_a_writer_waits_for_its_reader(nursery, hangs_up):
    outbox, reads, lines = Outbox(), trio.Event(), []

    async def flood():
        while len(lines) < 100:
            await outbox.room()
            outbox.put(b"x" * 2**18)
            lines.append(None)

    async def write(line):
        await reads.wait()
        if hangs_up:
            raise HungUp

    nursery.start_soon(flood)
    nursery.start_soon(outbox.drain, write)
    await trio.testing.wait_all_tasks_blocked()
    assert len(lines) == 4
    reads.set()
    await trio.testing.wait_all_tasks_blocked()
    assert len(lines) == 100
