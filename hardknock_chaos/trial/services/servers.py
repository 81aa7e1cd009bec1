"""Commands that listen on HK_PORT for the length of a trial."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.history import Noted
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.processes.client import Process
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.ports import accepts

_OUTPUT_KEPT = 2048


class ServiceFailed(HarnessError):
    """A service could not be started or reset."""


async def run_service(
    context: ServiceContext, name: str, port: int, task_status: trio.TaskStatus[None]
) -> None:
    """Started once its port accepts, it runs until the trial's nursery is cancelled."""
    service = context.campaign.services[name]
    assert service.start is not None
    env = context.trusted_environment(service, {"HK_PORT": str(port)})
    argv, cwd = argv_of(service.start, env), service.cwd or context.campaign.folder
    said = BoundedBytes(_OUTPUT_KEPT)
    async with context.supervisor.start(argv, env=env, cwd=cwd) as process:
        async with _watched(process, said):
            ready = False
            with trio.move_on_after(service.ready_timeout):
                ready = await accepts(port, process)
            if ready:
                task_status.started()
                if await process.wait() == 0:  # it has left a child to do the serving
                    await trio.sleep_forever()
            exit_code = process.returncode
        late = f"did not listen on HK_PORT within {exact_duration(service.ready_timeout)}"
        words = said.value().decode(errors="replace").strip()
        problem = f"The service {name} {f'exited with {exit_code}' if exit_code else late}"
        problem += f": {words}" if words else "."
    if not ready:
        raise ServiceFailed(problem)
    context.recorder.add(Noted(text=problem, spoils="error", code="service_failed"))


@asynccontextmanager
async def _watched(process: Process, said: BoundedBytes) -> AsyncIterator[None]:
    async def collect(stream: trio.abc.ReceiveStream) -> None:
        async for chunk in stream:
            said.add(bytes(chunk))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(collect, process.stdout)
        nursery.start_soon(collect, process.stderr)
        nursery.start_soon(process.wait)
        yield
        await process.kill()
