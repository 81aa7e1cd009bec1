"""Which of the armed reflexes were verified for the agent as it is now."""

from collections.abc import Callable, Sequence

import trio

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.reflexes.export import ExportedReflex
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.results import Scope
from hardknock_chaos.scheduler.pins import version_of
from hardknock_chaos.scheduler.present import file_hashes, own_output_of, scope_now
from hardknock_chaos.trial.stage import Stage

_AGAIN = "Run the campaign again, then verify and arm what it proposes."


async def in_scope(
    reflexes: Sequence[ExportedReflex], agent: str, stage: Stage, tell: Callable[[str], None]
) -> list[ExportedReflex]:
    armed = [each for each in reflexes if each.acts]
    own = [each for each in armed if each.scope.agent == agent]
    if not own:
        others = ", ".join(sorted({each.scope.agent for each in armed}))
        tell(f"no reflex is armed for the agent '{agent}'" + (f", only for {others}." if others else "."))
        return []
    try:
        scopes = await _scopes_now(agent, stage)
    except UsageError as error:  # The agent still has its work to do.
        tell(f"no reflex is applied: {error.cause}")
        return []
    fitting = []
    for reflex in own:
        now = next((each for each in scopes if each.identity == reflex.scope.identity), scopes[0])
        if mismatch := _mismatch(reflex, now, stage.campaign):
            tell(f"{reflex.id} is not applied: {mismatch}")
        else:
            fitting.append(reflex)
    return fitting


def _mismatch(reflex: ExportedReflex, now: Scope, campaign: Campaign) -> str | None:
    then = reflex.scope
    if then.service is not None:
        if then.service not in campaign.services:
            return f"the campaign has no service '{then.service}'."
        if (form := campaign.services[then.service].form) in ("program", "tcp"):
            return f"'{then.service}' is now a {form} service, on which no reflex runs."
    if then.version != now.version:
        return f"it was verified for version {then.version}, and the agent is at {now.version}. {_AGAIN}"
    if then.identity != now.identity:
        return f"the agent's settings or files have changed since it was verified. {_AGAIN}"
    if reflex.stale:
        return f"it is stale, as a later run met another agent or model. {_AGAIN}"
    if reflex.trigger == "AGENT_HUNG":
        return "it restarts an agent whose time is up, and guard sets no time limit."
    return None


async def _scopes_now(agent: str, stage: Stage) -> list[Scope]:
    campaign = stage.campaign
    version = await version_of(campaign, stage.supervisor, agent)
    ours = own_output_of(campaign, own_reports(None))
    hashes = await trio.to_thread.run_sync(file_hashes, campaign, agent, ours)
    return [scope_now(campaign, agent, version, each) for each in hashes]
