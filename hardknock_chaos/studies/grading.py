"""Reasons to doubt a task's grading that no mutant shows. They change no verdict."""

from collections.abc import Iterator

from hardknock_chaos.campaign.rules import doubts_about
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.results import Caveat


def doubtful_rules(campaign: Campaign) -> Iterator[Caveat]:
    for name, task in campaign.tasks.items():
        for why, fix in (doubt for rule in task.forbid for doubt in doubts_about(rule)):
            yield Caveat(
                code="doubtful_rule",
                text=f"A `forbid` rule of the task '{name}' may never match: {why}.",
                fix=fix,
            )
