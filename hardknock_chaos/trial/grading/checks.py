"""Runs a task's checks on the base snapshot plus the agent's patch."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from hardknock_chaos.campaign.commands.graders import may_have_graders
from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.commands.strict_shell import argv_of_check
from hardknock_chaos.campaign.model.tasks import Check, Task
from hardknock_chaos.common.endings import as_a_shell_reports
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.worktrees.commits import Commits
from hardknock_chaos.history import Checked, Exited
from hardknock_chaos.processes.client import Finished
from hardknock_chaos.recordings.results import WorkResult
from hardknock_chaos.trial.agent.setup import sdk_variables
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.grading.built_in import contains, like_control
from hardknock_chaos.trial.grading.commit_files import CommitFiles
from hardknock_chaos.trial.grading.regrading import Tampering, put_back, tampering
from hardknock_chaos.trial.grading.runner_output import reports_a_failed_test
from hardknock_chaos.trial.services.attach import Services
from hardknock_chaos.trial.spec import TrialSpec

_TIMED_OUT = 124  # as timeout(1) reports it
_DEPENDENCY_FOLDERS = (".venv", "venv", "node_modules")
_NOT_FOUND = re.compile(
    r"""(?:Cannot find (?:module|package)|No module named) ['"]?([\w@][\w-]*)"""
    r"""|\s([\w-]+): (?:command )?not found"""
)
_PLACES = ("{}", ".bin/{}", "bin/{}", "lib/*/site-packages/{}", "lib/*/site-packages/{}.py")


async def run_checks(
    context: TrialContext,
    services: Services,
    spec: TrialSpec,
    exited: Exited,
    files: dict[str, bytes],
    commits: Commits,
    result: Callable[[], WorkResult],
) -> None:
    """Run each check and record its outcome. `files` has, by variable, the content of the file it names."""
    task, workspace = spec.task(context.campaign), context.campaign.workspace
    own_places = (context.campaign.folder, workspace.path, *files_of(task, context.campaign))
    if links := await context.slot.prepare_checks(list(filter(None, own_places))):
        said = f"{links[0]} links to a hidden path or out of the worktree, which is no work of the agent's."
        context.recorder.add(
            Checked(name="the patch stands alone", outcome="broken", always=True, output=said)
        )
    code = _TIMED_OUT if exited.exit_code is None else exited.exit_code
    variables = {"HK_EXIT_CODE": str(as_a_shell_reports(code))}
    variables |= _ways_to_models(context, services, task)
    folder = context.new_folder()
    for variable, content in files.items():
        path = folder / variable.removeprefix("HK_").lower()
        path.write_bytes(content)
        if variable.isidentifier():  # A turn's file is found by its suffix, as in "$HK_STDOUT.2".
            variables[variable] = str(path)
    commit_files = CommitFiles(commits, folder)
    variables |= commit_files.variables
    found = await _tampering(context, task, spec)
    # At a real service, a check would find the work of the recorded run, or repeat it.
    launcher = services.attached.agent_launcher if context.campaign.is_sealed else ()

    async def run(position: int) -> Checked:
        check = task.checks[position]
        if check.like_control:
            checked = like_control(check, task, spec.reference, result(), context.recorder.redacted_history())
        else:
            checked = contains(check, files["HK_STDOUT"]) if check.is_built_in else await run_command(check)
        return replace(checked, always=check.always or position in spec.invariants)

    async def run_command(check: Check) -> Checked:
        private_dirs = context.new_private_dirs()
        env = services.trusted_environment(task, variables, private_dirs)
        readable = [folder, *files_of(task, context.campaign), *services.attached.files_to_show]
        context.recorder.take_passthrough_problem()  # An earlier one is not this check's.
        open_place = await context.confine(env, readable, [*private_dirs, context.state_folder])
        async with open_place() as place, commit_files.watched() as objections:
            argv = [*launcher, *argv_of_check(check.command, env)]
            finished = await place.run(argv, env=env, cwd=context.cwd, timeout=check.timeout)
        await context.gateway.error_bodies.wait()
        checked = _judged(check, finished, context.recorder.take_passthrough_problem())
        if checked.outcome != "accepted" and workspace.path:
            output, worktree = checked.output, context.slot.worktree
            if hint := missing_dependencies(output, workspace.path, worktree, workspace.cwd, task.outputs):
                checked = replace(checked, outcome="broken", output=f"{output.rstrip()}\n{hint}")
        return replace(checked, outcome="rejected", output=objections[0]) if objections else checked

    due = [at for at, check in enumerate(task.checks) if not (check.like_control and spec.makes_reference)]
    first = {position: context.recorder.add(await run(position)) for position in due}
    # After an exit other than 0, only the checks that must accept a stop can count.
    counted = [at for at, checked in first.items() if code == 0 or checked.always]
    doubted = [at for at in counted if at in found.changed]
    if doubted and all(first[at].outcome == "accepted" for at in counted):
        await context.slot.prepare_checks()
        await in_thread("put the graders back", lambda: put_back(found, context.slot))
        for position in due[
            : due.index(doubted[-1]) + 1
        ]:  # An earlier check may build what a later one needs.
            checked = await run(position)
            # A check that needs new tests rejects without them. What counts is that an old test now fails.
            fails_anew = reports_a_failed_test(checked.output) and not reports_a_failed_test(
                first[position].output
            )
            if position in doubted and (fails_anew or position not in found.lacking_new_tests):
                context.recorder.add(replace(checked, originals=found.changed[position]))


def _ways_to_models(context: TrialContext, services: Services, task: Task) -> dict[str, str]:
    if (task_set := context.campaign.task_set) and task_set.source.checks_ask_models:
        return sdk_variables(context.campaign, task, services.attached.variables)
    return {}


async def _tampering(context: TrialContext, task: Task, spec: TrialSpec) -> Tampering:
    """The graders that the trial changed. Most checks, such as a grep, have none and cost nothing here."""
    is_unusual = spec.worked_on is not None and (
        context.slot.changed_paths - spec.worked_on or spec.candidate(context.campaign).patch
    )
    commands = ((at, check.run) for at, check in enumerate(task.checks) if check.run)
    positions = [at for at, run in commands if is_unusual or may_have_graders(run)]
    if not positions:
        return Tampering({}, set(), {}, set())
    return await in_thread(
        "look at the graders", lambda: tampering(context.slot, spec, context.campaign, positions)
    )


def _judged(check: Check, finished: Finished, service_problem: str | None) -> Checked:
    code, output = finished.exit_code, finished.stdout + finished.stderr
    outcome: Literal["accepted", "rejected", "broken"] = "accepted" if code == 0 else "rejected"
    if code is None or code < 0 or code in (126, 127):
        outcome = "broken"
    elif code and service_problem:
        outcome, output = "broken", f"{output}\n{service_problem}"
    if code is None:
        output += f"\nIt was still running after {exact_duration(check.timeout)}."
    return Checked(name=check.name, outcome=outcome, exit_code=code, output=output)


def missing_dependencies(
    output: str, checkout: Path, worktree: Path, cwd: str, outputs: Sequence[str] = ()
) -> str | None:
    """Advice for a check that failed for want of dependencies which only the user's checkout has.
    A folder under `outputs` does not count, since the agent is meant to make it."""
    names = {module or program for module, program in _NOT_FOUND.findall(output)}
    for name in _DEPENDENCY_FOLDERS:
        is_named = re.search(rf"(?<![\w.]){re.escape(name)}/.*(No such file|not found)", output)
        for folder in (Path(cwd, name), Path(name)) if is_named or names else ():
            is_work = PathSet(outputs).among([str(folder)])
            if is_work or (worktree / folder).exists() or not (checkout / folder).is_dir():
                continue
            globs = (place.format(each) for each in names for place in _PLACES)
            if is_named or any(any((checkout / folder).glob(glob)) for glob in globs):
                return (
                    f"Your checkout has {folder}, but a trial gets no ignored files. "
                    "List it under `workspace.tools`, or install the dependencies in `workspace.setup`."
                )
    return None
