"""Runs a suite's script in the user's checkout, to learn its tasks."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hardknock_chaos.campaign.model.task_source import SourceProject
from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.errors import UsageError

_SECONDS = 600
_LAST_LINES = 6


def listed(command: Sequence[str], given: Mapping[str, str], project: SourceProject) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        listing, output = Path(folder, "listing.json"), Path(folder, "output")
        own = {"HOME": folder, "TMPDIR": folder, "PYTHONDONTWRITEBYTECODE": "1"}
        env = {**project.variables, **own, **given, "HK_SUITE_LISTING": str(listing)}
        _run(argv_of(command, env), env, project.cwd, output)
        if not listing.exists():
            lines = filter(None, map(str.strip, output.read_text(errors="replace").splitlines()))
            said = "\n".join(list(lines)[-_LAST_LINES:])
            fix = "Correct that, or `args`. Give any variable that it needs under `agent.env`."
            raise UsageError(f"its tasks could not be listed:\n{said}", fix)
        content = json.loads(listing.read_bytes())
    if "cause" in content:
        raise UsageError(content["cause"], content["fix"])
    return list(content["rows"])


def _run(argv: list[str], env: Mapping[str, str], cwd: Path, output: Path) -> None:
    with output.open("wb") as file:
        try:
            process = subprocess.Popen(
                argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=file, stderr=file, process_group=0
            )
        except OSError as error:
            cause = f"{error.filename} cannot be used to list its tasks: {error.strerror}"
            raise UsageError(
                cause, "Activate your environment, or name its interpreter with `python`."
            ) from None
    with process:
        try:
            process.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            cause = f"its tasks were still being listed after {_SECONDS // 60} minutes"
            raise UsageError(cause, "Move what waits out of the code that runs on import.") from None
        finally:
            with contextlib.suppress(ProcessLookupError):  # An import may have started a server.
                os.killpg(process.pid, signal.SIGKILL)
