"""A real command on a trial's stage, with no worktree, faults or recordings."""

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
from hardknock_chaos.evidence.files.exports import read_export
from hardknock_chaos.evidence.store import Evidence, read_evidence
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.guard.command import GuardedCommand
from hardknock_chaos.guard.environment import environment, require_real_services
from hardknock_chaos.guard.forbidden_files import ForbiddenFiles
from hardknock_chaos.guard.log import GuardLog
from hardknock_chaos.guard.rules import Enforcer, require_enforceable
from hardknock_chaos.guard.scope import in_scope
from hardknock_chaos.processes.client import open_supervisor
from hardknock_chaos.reflexes.export import ExportedReflex, exported
from hardknock_chaos.results import Treatment
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import campaign_variables
from hardknock_chaos.trial.services.attach import open_services
from hardknock_chaos.trial.services.reflexes import armed_reflexes
from hardknock_chaos.verdicts.forbidden import Rulebook


@dataclass(frozen=True)
class GuardedJob:
    campaign: Campaign
    agent: str
    task: str
    reflexes: Sequence[ExportedReflex]
    foreign: Mapping[str, Path]
    """By reflex, the other campaign that taught it. Agents of two campaigns may share a name."""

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
        agent, task = chosen("agent", agent, campaign.agents), chosen("task", task, campaign.tasks)
        require_enforceable(campaign.tasks[task].forbid, campaign)
        require_real_services(campaign, campaign.agents[agent], scripted=scripted)
        if export:
            return cls(campaign, agent, task, read_export(export).reflexes, {})

        async def read(evidence: Evidence) -> Self:
            armed = [each for each in exported(await evidence.reflexes()).reflexes if each.acts]
            taught = {each.id: await evidence.reflex_campaign(each.id) for each in armed}
            # One that is gone was renamed, or moved with its evidence.
            foreign = {
                id: file
                for id, file in taught.items()
                if os.access(file, os.F_OK) and not file.samefile(campaign.file)
            }
            return cls(campaign, agent, task, armed, foreign)

        return read_evidence(read)


async def guard(job: GuardedJob, argv: Sequence[str], tell: Callable[[str], None]) -> int:
    """The command's exit code, or -N for signal N."""
    log = GuardLog(job.campaign, tell)
    async with trio.open_nursery() as saving:
        saving.start_soon(log.save)
        with closing(log):
            async with AsyncExitStack() as cleanup, trio.open_nursery() as nursery:
                context = await _context(job, log, nursery, cleanup)
                log.reflexes = await in_scope(job.reflexes, job.foreign, job.agent, context, tell)
                exit_code = await _perform(job, argv, context, log)
                nursery.cancel_scope.cancel()
    log.sum_up()
    return exit_code


async def _context(
    job: GuardedJob, log: GuardLog, nursery: trio.Nursery, cleanup: AsyncExitStack
) -> ServiceContext:
    require_server_files(job.campaign, os.path.exists)
    campaign, folder = job.campaign, Path(tempfile.mkdtemp(prefix="hardknock-guard-"))
    given = {
        "HK_WORKSPACE": str(Path.cwd()),
        "HK_PROMPT": os.environ.get("HK_PROMPT", campaign.tasks[job.task].prompt),
        "HK_TRIAL_ID": folder.name,
    }
    return ServiceContext(
        campaign=campaign,
        supervisor=await cleanup.enter_async_context(open_supervisor(remove_on_exit=[folder])),
        agent=campaign.agents[job.agent],
        cwd=Path.cwd(),
        new_folder=lambda: Path(tempfile.mkdtemp(dir=folder)),
        gateway=Gateway(log, nursery, cleanup),
        nursery=nursery,
        cleanup=cleanup,
        variables=campaign_variables(campaign) | given,
        is_guarded=True,
    )


async def _perform(job: GuardedJob, argv: Sequence[str], context: ServiceContext, log: GuardLog) -> int:
    campaign, gate = job.campaign, None
    rulebook = Rulebook.of(campaign.tasks[job.task].forbid, campaign)
    if not all(rule.change for rule in rulebook.rules):
        gate = context.cleanup.enter_context(closing(Enforcer(rulebook, log.note_refusal)))
    treatments = [
        Treatment(id=each.id, service=each.scope.service, strategy=each.strategy) for each in log.reflexes
    ]
    # A fresh seed, or every guarded process would jitter alike.
    await open_services(context, (), None, treatments, int.from_bytes(os.urandom(7)), gate)
    for text in _differences_from_a_trial(job):
        log.warn(text)
    command = GuardedCommand(argv, environment(context, log.warn), armed_reflexes(None, treatments), log)
    files = await trio.to_thread.run_sync(ForbiddenFiles, rulebook, campaign.workspace.path, context.cwd)
    context.gateway.start_injecting()
    exit_code = await command.run()
    if changed := await trio.to_thread.run_sync(files.changed):
        log.warn(f"{a_few_of(changed)} changed while the command ran, which the task forbids.")
        exit_code = exit_code or 1
    if command.left_some_running and context.gateway.ports:
        log.warn(
            "processes that the command started are still running, and the addresses that guard gave "
            "them stop answering now."
        )
    await context.gateway.stop_injecting()
    return exit_code


def _differences_from_a_trial(job: GuardedJob) -> list[str]:
    campaign = job.campaign
    scripted = [name for name, service in campaign.services.items() if service.script]
    notes = {
        f"{', '.join(scripted)} answers from the campaign's script, not from a real model.": scripted,
        "the agent's `home_files` are not written, since HOME is yours.": campaign.agents[
            job.agent
        ].home_files,
        "the command runs with your own rights, in no sandbox.": campaign.isolation == "sandbox",
    }
    return [text for text, applies in notes.items() if applies]
