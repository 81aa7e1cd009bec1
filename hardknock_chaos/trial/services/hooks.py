"""The user's own commands that look after a service: `reset` and `refresh`."""

import re

from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.common.settings import Command
from hardknock_chaos.history import Noted
from hardknock_chaos.processes.client import Finished
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.servers import ServiceFailed

_MAX_QUOTED = 1000
_RESET_TIMEOUT = 300.0
_REFRESH_TIMEOUT = 60.0


async def reset(context: ServiceContext, service: str, command: Command) -> None:
    finished = await _run(context, command, _RESET_TIMEOUT)
    if finished.exit_code != 0:
        raise ServiceFailed(f"The reset of {service} {how_it_failed(finished)}")


async def fresh_credential(context: ServiceContext, service: str, command: Command) -> str | None:
    """What `auth.refresh` printed, or None once the history says why there is nothing."""
    finished = await _run(context, command, _REFRESH_TIMEOUT)
    context.recorder.redactor.add(finished.stdout.split())
    credential = finished.stdout.strip()
    if finished.exit_code == 0 and re.fullmatch(r"[ -~]+", credential):
        return credential
    problem = (
        how_it_failed(finished) if finished.exit_code != 0 else "did not print one line with a credential."
    )
    context.recorder.add(Noted(text=f"The auth.refresh of {service} {problem}", code="refresh_failed"))
    return None


def how_it_failed(finished: Finished) -> str:
    """How a command failed, to follow its name in a sentence."""
    said = finished.stderr.strip() or finished.stdout.strip()
    if (excess := len(said) - _MAX_QUOTED) > 0:  # with the mark by which redaction knows of a cut
        said = f"[... {excess} bytes left out ...]\n{said[excess:]}"
    how = "did not end in time" if finished.exit_code is None else f"exited with {finished.exit_code}"
    return f"{how}: {said}" if said else f"{how}."


async def _run(context: ServiceContext, command: Command, timeout: float) -> Finished:
    env = context.housekeeping_environment()
    return await context.supervisor.run(
        argv_of(command, env), env=env, cwd=context.campaign.folder, timeout=timeout
    )
