"""Picks the armed reflexes that apply to a job, and warns of what changed since they were verified."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import HardknockError
from hardknock_chaos.reflexes.export import ExportedReflex
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.results import Scope
from hardknock_chaos.scheduler.pins.code import code_hashes
from hardknock_chaos.scheduler.pins.pins import version_of
from hardknock_chaos.scheduler.pins.present import file_hashes, own_output_of, scope_now, snapshot_of
from hardknock_chaos.studies.fixes.identity import is_another_agent
from hardknock_chaos.trial.context import ServiceContext

_AGAIN = "To renew the evidence, run the campaign again, then verify and arm what it proposes."


async def in_scope(
    reflexes: Sequence[ExportedReflex],
    foreign: Mapping[str, Path],
    agent: str,
    context: ServiceContext,
    tell: Callable[[str], None],
) -> list[ExportedReflex]:
    armed = [each for each in reflexes if each.acts]
    own = [each for each in armed if each.scope.agent == agent]
    if not own:
        others = ", ".join(sorted({each.scope.agent for each in armed}))
        tell(f"no reflex is armed for the agent '{agent}'" + (f", only for {others}." if others else "."))
        return []
    fitting = []
    for reflex in own:
        if obstacle := _obstacle(reflex, context.campaign):
            tell(f"{reflex.id} is not applied: {obstacle}")
        else:
            fitting.append(reflex)
    if not fitting:
        return []
    changes: dict[str, list[str]] = {}
    try:
        scopes = await _scopes_now(agent, context, with_code=any(each.code for each in fitting))
    except HardknockError as error:  # The agent still has its work to do.
        tell(f"still applying the reflexes, though the agent may have changed: {error.cause}")
        return [each for each in fitting if each.id not in foreign]
    for reflex in list(fitting):
        now = next((each for each in scopes if each.identity == reflex.scope.identity), scopes[0])
        if reflex.id in foreign and _is_of_another_agent(reflex, now):
            fitting.remove(reflex)
            tell(
                f"{reflex.id} is not applied: it belongs to {foreign[reflex.id]}, which has another agent. "
                "To apply it here, export it and give --reflexes."
            )
        elif change := _change(reflex, now):
            changes.setdefault(change, []).append(reflex.id)
    for change, ids in changes.items():
        tell(f"still applying {', '.join(ids)}, though {change}. {_AGAIN}")
    return fitting


def _obstacle(reflex: ExportedReflex, campaign: Campaign) -> str | None:
    if (service := reflex.scope.service) is not None:
        if service not in campaign.services:
            return f"the campaign has no service '{service}'."
        if (form := campaign.services[service].form) in ("program", "tcp"):
            return f"'{service}' is now a {form} service, on which no reflex runs."
    if reflex.trigger == "AGENT_HUNG":
        return "it restarts an agent whose time is up, and guard sets no time limit."
    return None


def _is_of_another_agent(reflex: ExportedReflex, now: Scope) -> bool:
    return is_another_agent(Scope(**reflex.scope.model_dump(), code=reflex.code), now)


def _change(reflex: ExportedReflex, now: Scope) -> str | None:
    then = reflex.scope
    if then.version != now.version:
        return f"the agent has gone from version {then.version} to {now.version} since verification"
    if then.identity != now.identity:
        return "the agent's settings or files have changed since verification"
    if _is_of_another_agent(reflex, now):
        return "the agent's code has changed since verification"
    return "a later run met another agent, model or checks" if reflex.stale else None


async def _scopes_now(agent: str, context: ServiceContext, *, with_code: bool) -> list[Scope]:
    campaign = context.campaign
    version = await version_of(campaign, context.supervisor, agent)
    ours = own_output_of(campaign, own_reports(None))
    hashes = await trio.to_thread.run_sync(file_hashes, campaign, agent, ours)
    code = None
    if with_code:  # This takes a snapshot of the workspace.
        snapshot = await snapshot_of(campaign, ours)
        code = (await trio.to_thread.run_sync(code_hashes, campaign, snapshot))[agent]
    return [scope_now(campaign, agent, version, each, code) for each in hashes]
