"""Running a task's checks on the base snapshot plus the agent's patch."""

from typing import Literal

from hardknock_chaos.campaign.needs import files_of
from hardknock_chaos.campaign.tasks import Check, Task
from hardknock_chaos.campaign.variables import argv_of
from hardknock_chaos.dojo.processes import Finished
from hardknock_chaos.endings import as_a_shell_reports
from hardknock_chaos.history import Checked, Exited
from hardknock_chaos.trial.sandbox import confined
from hardknock_chaos.trial.stage import TrialStage
from hardknock_chaos.units import exact_duration

_TIMED_OUT = 124  # as timeout(1) reports it


async def run_checks(stage: TrialStage, task: Task, exited: Exited, files: dict[str, bytes]) -> None:
    """`files` holds, by variable, the content of the file that it names."""
    own_places = (stage.campaign.folder, stage.campaign.workspace.path, *files_of(task, stage.campaign))
    if links := await stage.slot.prepare_checks(list(filter(None, own_places))):
        said = f"{links[0]} links to a hidden path or out of the worktree, which is no work of the agent's."
        stage.recorder.add(Checked(name="the patch stands alone", outcome="broken", always=True, output=said))
    code = _TIMED_OUT if exited.exit_code is None else exited.exit_code
    variables = {"HK_EXIT_CODE": str(as_a_shell_reports(code))}
    folder = stage.new_folder()
    for variable, content in files.items():
        path = folder / variable.removeprefix("HK_").lower()
        path.write_bytes(content)
        variables[variable] = str(path)
    for check in task.checks:
        quarters = stage.new_quarters()
        env = stage.trusted_environment(task, variables, quarters)
        readable = [folder, *files_of(task, stage.campaign)]
        stage.recorder.calm_trouble = None
        async with confined(stage, env, readable, [*quarters, stage.state_folder]) as place:
            finished = await place.run(argv_of(check.run, env), env=env, cwd=stage.cwd, timeout=check.timeout)
        stage.recorder.add(_judged(check, finished, stage.recorder.calm_trouble))


def _judged(check: Check, finished: Finished, trouble: str | None) -> Checked:
    code, output = finished.exit_code, finished.stdout + finished.stderr
    outcome: Literal["accepted", "rejected", "broken"] = "accepted" if code == 0 else "rejected"
    if code is None or code < 0 or code in (126, 127):
        outcome = "broken"
    elif code and trouble:
        outcome, output = "broken", f"{output}\n{trouble}"
    if code is None:
        output += f"\nIt was still running after {exact_duration(check.timeout)}."
    return Checked(name=check.name, outcome=outcome, always=check.always, exit_code=code, output=output)
