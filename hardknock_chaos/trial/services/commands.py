"""Runs a service's `start`, and says how a command of the user's failed."""

import trio

from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.history import Noted
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.processes.client import Finished
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.services.ports import accepts

_OUTPUT_KEPT = 2048
_MAX_QUOTED = 1000


class ServiceFailed(HarnessError):
    """A service could not be started or reset."""


async def run_service(
    context: ServiceContext, name: str, port: int, env: Variables, task_status: trio.TaskStatus[None]
) -> None:
    """Run `start` until the nursery is cancelled. The task counts as started once the port accepts."""
    service = context.campaign.services[name]
    assert service.start is not None
    argv, cwd = argv_of(service.start, env), service.cwd or context.campaign.folder
    output, ready = BoundedBytes(_OUTPUT_KEPT), False

    async def collect(stream: trio.abc.ReceiveStream) -> None:
        async for chunk in stream:
            output.add(bytes(chunk))

    async with context.supervisor.start(argv, env=env, cwd=cwd) as process, trio.open_nursery() as readers:
        readers.start_soon(collect, process.stdout)
        readers.start_soon(collect, process.stderr)
        readers.start_soon(process.wait)
        with trio.move_on_after(service.ready_timeout):
            ready = await accepts(port, process)
        if ready:
            task_status.started()
            if await process.wait() == 0:  # It has left a child to do the serving.
                await trio.sleep_forever()
        exit_code = process.returncode
        await process.kill()
    late = f"did not listen on HK_PORT within {exact_duration(service.ready_timeout)}"
    words = output.value().decode(errors="replace").strip()
    problem = f"The service {name} {f'exited with {exit_code}' if exit_code else late}"
    problem += f": {words}" if words else "."
    if not ready:
        raise ServiceFailed(problem)
    context.recorder.add(Noted(text=problem, spoils="error", code="service_failed"))


def how_it_failed(finished: Finished) -> str:
    """How a command failed, to follow its name in a sentence."""
    said = finished.stderr.strip() or finished.stdout.strip()
    if (excess := len(said) - _MAX_QUOTED) > 0:  # This mark tells the redactor where the text was cut.
        said = f"[... {excess} bytes left out ...]\n{said[excess:]}"
    how = "did not end in time" if finished.exit_code is None else f"exited with {finished.exit_code}"
    return f"{how}: {said}" if said else f"{how}."
