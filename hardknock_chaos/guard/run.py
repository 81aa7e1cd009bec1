"""One guarded job from start to end: reflexes, services, command, forbidden files."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import trio

from hardknock_chaos.campaign.commands.outside import require_server_files
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.overrides import chosen
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.exports import read_export
from hardknock_chaos.evidence.store import Evidence, read_evidence
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.guard.command import GuardedCommand
from hardknock_chaos.guard.environment import environment, require_real_services
from hardknock_chaos.guard.log import GuardLog
from hardknock_chaos.guard.mcp_files import with_copies
from hardknock_chaos.guard.rules import Enforcer, ForbiddenFiles, require_enforceable
from hardknock_chaos.guard.scope import in_scope
from hardknock_chaos.processes.client import open_supervisor
from hardknock_chaos.reflexes.export import ExportedReflex, exported
from hardknock_chaos.results import Treatment
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import job_variables
from hardknock_chaos.trial.services.attach import Services, armed_reflexes
from hardknock_chaos.verdicts.forbidden import Rulebook


@dataclass(frozen=True)
class GuardedJob:
    """The agent and task that a real command stands for, and the reflexes that may apply to it."""

    campaign: Campaign
    agent: str
    task: str
    reflexes: Sequence[ExportedReflex]
    foreign: Mapping[str, Path]
    """By reflex id, the other campaign that taught it. Agents of two campaigns may share a name."""

    @classmethod
    def of(
        cls,
        campaign: Campaign,
        agent: str | None,
        task: str | None,
        export: Path | None,
        *,
        scripted: bool = False,
    ) -> Self:
        if campaign.task_set and task not in (None, WHOLE_SET):
            campaign, task = campaign.for_task(task or ""), None
        elif campaign.task_set and scripted:
            raise UsageError("the script's text is filled in from a row of the task set", "Add --task ID.")
        agent, task = chosen("agent", agent, campaign.agents), chosen("task", task, campaign.tasks)
        require_enforceable(campaign.tasks[task].forbid, campaign)
        require_real_services(campaign, campaign.agents[agent], scripted=scripted)
        if export:
            return cls(campaign, agent, task, read_export(export).reflexes, {})

        async def read(evidence: Evidence) -> Self:
            armed = [each for each in exported(await evidence.reflexes()).reflexes if each.acts]
            taught = {each.id: await evidence.reflex_campaign(each.id) for each in armed}
            # A campaign file that is gone is taken to be this one, renamed or moved with its evidence.
            foreign = {
                id: file
                for id, file in taught.items()
                if os.access(file, os.F_OK) and not file.samefile(campaign.file)
            }
            return cls(campaign, agent, task, armed, foreign)

        return read_evidence(read)


async def guard(job: GuardedJob, argv: Sequence[str], tell: Callable[[str], None]) -> int:
    """Run the command behind the job's reflexes. Returns its exit code, or -N for signal N."""
    campaign, task, log = job.campaign, job.campaign.tasks[job.task], GuardLog(job.campaign, tell)
    require_server_files(campaign, os.path.exists)
    async with log.saving(), AsyncExitStack() as cleanup, trio.open_nursery() as nursery:
        folder = Path(tempfile.mkdtemp(prefix="hardknock-guard-"))
        context = ServiceContext(
            campaign=campaign,
            supervisor=await cleanup.enter_async_context(open_supervisor(remove_on_exit=[folder])),
            agent=campaign.agents[job.agent],
            cwd=Path.cwd(),
            new_folder=lambda: Path(tempfile.mkdtemp(dir=folder)),
            gateway=Gateway(log, nursery, cleanup, uses_http_proxy=True),
            nursery=nursery,
            cleanup=cleanup,
            is_guarded=True,
        )

        # 1. The reflexes that apply, and the rules that are enforced on calls.
        log.reflexes = await in_scope(job.reflexes, job.foreign, job.agent, context, tell)
        treatments = [
            Treatment(id=each.id, service=each.scope.service, strategy=each.strategy) for each in log.reflexes
        ]
        rulebook, gate = Rulebook.of(task.forbid, campaign), None
        if not all(rule.change for rule in rulebook.rules):
            gate = cleanup.enter_context(closing(Enforcer(rulebook, log.note_refusal)))

        # 2. The services. The seed is fresh, or every guarded process would jitter alike.
        variables = job_variables(
            campaign, context.cwd, os.environ.get("HK_PROMPT", task.prompts[0]), folder.name
        ) | {"HK_TURN": os.environ.get("HK_TURN", "1")}
        services = Services(context, variables, replay=None)
        await services.open(treatments, int.from_bytes(os.urandom(7)), gate=gate)
        _warn_of_differences_from_a_trial(context, log.warn)

        # 3. The command.
        env = environment(context, services.attached, log.warn)
        context.agent_view.env = env
        argv, env = with_copies(context, argv, env, {each.service for each in treatments}, task.forbid)
        command = GuardedCommand(argv, env, armed_reflexes(None, treatments), log)
        files = await trio.to_thread.run_sync(ForbiddenFiles, rulebook, campaign.workspace.path, context.cwd)
        context.gateway.start_injecting()
        exit_code = await command.run()

        # 4. What the command left behind.
        if changed := await trio.to_thread.run_sync(files.changed):
            log.warn(f"{a_few_of(changed)} changed while the command ran, which the task forbids.")
            exit_code = exit_code or 1
        if command.left_some_running and context.gateway.ports:
            log.warn(
                "processes that the command started are still running, and the addresses that guard gave "
                "them stop answering now."
            )
        await context.gateway.stop_injecting()
        nursery.cancel_scope.cancel()
    log.sum_up()
    return exit_code


def _warn_of_differences_from_a_trial(context: ServiceContext, warn: Callable[[str], None]) -> None:
    if scripted := [name for name, service in context.campaign.services.items() if service.script]:
        warn(f"{', '.join(scripted)} answers from the campaign's script, not from a real model.")
    if context.agent.home_files:
        warn("the agent's `home_files` are not written, since HOME is yours.")
    if context.campaign.isolation == "sandbox":
        warn("the command runs with your own rights, in no sandbox.")
