"""The migration that ties a lesson or reflex of format 1 to its agent's code, once a run has pinned that."""

from functools import partial

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.snapshots.snapshot import find_snapshot
from hardknock_chaos.evidence import learning
from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.scheduler.pins.code import code_hashes
from hardknock_chaos.studies.fixes.identity import scope_of


async def adopt_unpinned(evidence: Evidence, campaign: Campaign, pins: Pins) -> None:
    """The code is read from the old run's snapshot. If that is gone, the agent counts as unchanged."""
    by_tree = {pins["tree"]: pins["code"]}
    for each in await learning.unpinned(evidence.database):
        if each.agent not in campaign.agents or each.identity != scope_of(each.agent, pins, ()).identity:
            continue
        if each.tree not in by_tree and each.tree and (then := await find_snapshot(each.tree)):
            read = partial(code_hashes, campaign, then)
            by_tree[each.tree] = await in_thread("read the agents' code", read)
        code, now = by_tree.get(each.tree, {}).get(each.agent), pins["code"][each.agent]
        # Another project's agent may have the same command, and other code.
        if code is not None or not now or each.campaign_file == campaign.file:
            await evidence.database.write(partial(learning.pin_code, each, now if code is None else code))
