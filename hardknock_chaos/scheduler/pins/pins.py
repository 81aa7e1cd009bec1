"""The pins of the workspace, campaign, agents, models and tools, and each task's contract."""

import platform
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from hardknock_chaos._version import __version__
from hardknock_chaos.campaign.hashes import digest, settings_hashes
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.variables import argv_of, names_in
from hardknock_chaos.campaign.plugins import named_by, pin_plugins
from hardknock_chaos.common.loopback import is_loopback
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.redaction.sensitivity import label_of, may_hold_a_secret
from hardknock_chaos.results import Caveat, Contract
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.scheduler.pins.code import code_hashes, judge_hashes
from hardknock_chaos.trial.context import RunResources
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.environment.stored import StoredVariables
from hardknock_chaos.trial.environment.variables import host_environment
from hardknock_chaos.trial.services.commands import how_it_failed

_VERSION_TIMEOUT = 60.0
_LONGEST_VERSION = 200


async def pins_of(resources: RunResources, snapshot: Snapshot) -> Pins:
    campaign, hash_of = resources.campaign, resources.files.hash_of
    settings = settings_hashes(campaign)
    git = await resources.supervisor.run(
        ["git", "--version"], env=host_environment(campaign), cwd=Path("/"), timeout=_VERSION_TIMEOUT
    )
    versions = {name: await version_of(campaign, resources.supervisor, name) for name in campaign.agents}
    judges = await in_thread("list the workspace's files", lambda: judge_hashes(campaign, snapshot))
    if campaign.task_set:  # The gate compares rows one by one, so that a set may grow.
        judges[WHOLE_SET]["files_but_rows"] = hash_of(
            f"task {WHOLE_SET}", campaign.task_set.source.row_files()
        )
    pins = {
        "commit": snapshot.commit,
        "tree": snapshot.tree,
        "dirty": snapshot.dirty,
        "campaign": digest(settings),
        "settings": settings,
        "graders": {name: hash_of(f"task {name}") for name in campaign.tasks},
        "judges": judges,
        "agents": {name: {"version": versions[name], "files": hash_of(f"agent {name}")} for name in versions},
        "code": await in_thread("read the agents' code", lambda: code_hashes(campaign, snapshot)),
        "services": {name: hash_of(f"service {name}") for name in campaign.services},
        "candidates": {name: hash_of(f"candidate {name}") for name in campaign.candidates},
        "variables": dict(_variables(campaign)),
        "versions": {
            "hardknock_chaos": __version__,
            "python": sys.version.split()[0],
            "git": git.stdout.strip().removeprefix("git version "),
            "os": f"{platform.system()} {platform.release()} {platform.machine()}",
        },
    }
    return pin_plugins(pins, named_by(campaign))


def _variables(campaign: Campaign) -> Iterator[tuple[str, str]]:
    """What the campaign takes from the host's environment, by a name such as `agents.naive.MODEL`."""
    sections: dict[str, Mapping[str, HostUser]] = {
        "agents": campaign.agents,
        "tasks": campaign.tasks,
        "services": campaign.services,
    }
    stored = StoredVariables(campaign)
    for section, parties in sections.items():
        for owner, party in parties.items():
            for name, value in stored.pins(party).items():
                yield f"{section}.{owner}.{name}", value
    for owner, service in campaign.services.items():
        if names_in(service.url or "") and not (
            service.configured and (service.replay or service.may_go_unused)
        ):
            host = urlsplit(service.resolved_address()).hostname or ""
            address = ("" if is_loopback(host) else host) + service.base_path()
            address += f"?{query}" if (query := service.base_query()) else ""
            address = redactor_for(campaign).labelled(address, label_of) or "/"
            yield f"services.{owner}.url", label_of(address) if may_hold_a_secret(address) else address


def contracts_of(resources: RunResources, pins: Pins) -> list[Contract]:
    """Hidden tests in the workspace grade too, so a task that has some is bound to the tree."""
    redact = redactor_for(resources.campaign).value
    return [
        Contract(
            task=name,
            hash=digest(
                [pins["settings"][f"tasks.{name}"], pins["graders"][name], task.hidden and pins["tree"]]
                + ([pins["settings"]["task_set"]] if name == WHOLE_SET else [])
            ),
            forbid=redact([rule.model_dump(exclude_none=True) for rule in task.forbid]),
            checks=redact([check.name for check in task.checks]),
            budget={name: bound for name, bound in task.budget or () if bound is not None},
            **redact({"prompt": task.whole_prompt, "decision": task.decision, "cohort": task.cohort}),
        )
        for name, task in resources.campaign.tasks.items()
    ]


def model_changes(models: dict[str, list[str]]) -> Iterator[Caveat]:
    for asked, answered in models.items():
        if len(answered) > 1:
            yield Caveat(
                code="model_changed",
                text=f"The model changed during the run: {asked} was answered by {', then '.join(answered)}.",
                fix="These results mix them. Ask for a dated model to keep it fixed.",
            )


async def version_of(campaign: Campaign, supervisor: Supervisor, agent: str) -> str | None:
    if (command := campaign.agents[agent].version) is None:
        return None
    env, redact = host_environment(campaign), redactor_for(campaign).text
    finished = await supervisor.run(
        argv_of(command, env), env=env, cwd=campaign.folder, timeout=_VERSION_TIMEOUT
    )
    finished = replace(finished, stdout=redact(finished.stdout), stderr=redact(finished.stderr))
    if finished.exit_code != 0:
        raise UsageError(
            f"{campaign.file}: the `version` of the agent '{agent}' {how_it_failed(finished)}",
            "It is a command that prints the version, such as `my-agent --version` or `echo 1.2`.",
        )
    return (finished.stdout.strip() or finished.stderr.strip())[:_LONGEST_VERSION]
