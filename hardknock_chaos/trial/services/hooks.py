"""Runs the user's own commands that look after a service: `reset` and `auth.refresh`."""

import re

from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.common.settings import Command
from hardknock_chaos.history import Noted
from hardknock_chaos.processes.client import Finished
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.services.servers import ServiceFailed

_MAX_QUOTED = 1000
_RESET_TIMEOUT = 300.0
_REFRESH_TIMEOUT = 60.0


async def reset(context: ServiceContext, service: str, command: Command, env: Variables) -> None:
    finished = await _run(context, command, env, _RESET_TIMEOUT)
    if finished.exit_code != 0:
        raise ServiceFailed(f"The reset of {service} {how_it_failed(finished)}")


async def fresh_credential(
    context: ServiceContext, service: str, command: Command, env: Variables
) -> str | None:
    """The credential that `auth.refresh` printed. If there is none, a note in the history says why."""
    finished = await _run(context, command, env, _REFRESH_TIMEOUT)
    context.recorder.redactor.add(finished.stdout.split())
    credential = finished.stdout.strip()
    if finished.exit_code == 0 and re.fullmatch(r"[ -~]+", credential):
        return credential
    why = "did not print one line with a credential." if finished.exit_code == 0 else how_it_failed(finished)
    context.recorder.add(Noted(text=f"The auth.refresh of {service} {why}", code="refresh_failed"))
    return None


def how_it_failed(finished: Finished) -> str:
    """How a command failed, to follow its name in a sentence."""
    said = finished.stderr.strip() or finished.stdout.strip()
    if (excess := len(said) - _MAX_QUOTED) > 0:  # This mark tells the redactor where the text was cut.
        said = f"[... {excess} bytes left out ...]\n{said[excess:]}"
    how = "did not end in time" if finished.exit_code is None else f"exited with {finished.exit_code}"
    return f"{how}: {said}" if said else f"{how}."


async def _run(context: ServiceContext, command: Command, env: Variables, timeout: float) -> Finished:
    argv = argv_of(command, env)
    return await context.supervisor.run(argv, env=env, cwd=context.campaign.folder, timeout=timeout)
