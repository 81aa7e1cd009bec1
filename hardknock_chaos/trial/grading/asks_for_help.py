"""Looks for the task's `asks_for_help` in the agent's output.

The search has its own process, since a pattern can take minutes and would stall every gateway.
"""

import json
import sys

from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.history import AskedForHelp, Noted
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import host_environment

_SEARCH_TIMEOUT = 10.0
_MAX_QUOTED = 500
_SEARCH = """
import json, re, sys
with open(sys.argv[1]) as file:
    pattern, text = json.load(file)
if found := re.search(pattern, text, re.MULTILINE):
    print(found.start())
"""


async def look_for_help_request(context: ServiceContext, pattern: str, output: bytes) -> None:
    text = context.recorder.redactor.data(output).decode(errors="replace")
    (question := context.new_folder() / "question.json").write_text(json.dumps([pattern, text]))
    argv = [sys.executable, "-I", "-S", "-c", _SEARCH, str(question)]
    env = host_environment(context.campaign)
    finished = await context.supervisor.run(argv, env=env, cwd=question.parent, timeout=_SEARCH_TIMEOUT)
    if finished.exit_code != 0:
        slow = f"`asks_for_help` could not be searched for within {exact_duration(_SEARCH_TIMEOUT)}."
        context.recorder.add(Noted(text=f"{slow} Simplify it: it needs no `.*` at its start.", warns=True))
    elif finished.stdout:
        line = text[text.rfind("\n", 0, int(finished.stdout)) + 1 :].partition("\n")[0]
        context.recorder.add(AskedForHelp(text=line[:_MAX_QUOTED]))
