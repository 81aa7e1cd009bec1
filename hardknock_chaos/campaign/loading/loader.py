"""From a file to a `Campaign`, or to all of the file's mistakes at once."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from hardknock_chaos.campaign.loading.annotations import keys_of
from hardknock_chaos.campaign.loading.builder import Builder, is_misspelt
from hardknock_chaos.campaign.loading.hosts import Hosts
from hardknock_chaos.campaign.loading.mcp_reader import McpServers, with_forms
from hardknock_chaos.campaign.loading.profile_reader import read_profile
from hardknock_chaos.campaign.loading.references import References
from hardknock_chaos.campaign.loading.task_set_reader import read_source, with_rows, with_template
from hardknock_chaos.campaign.model.campaign import Agent, Campaign, CandidateSpec
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.task_set import WHOLE_SET
from hardknock_chaos.campaign.model.task_source import TaskSource
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.campaign.yaml.document import compose, read_text
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.errors import CampaignError

MAX_CONDITIONS = 100_000
_NOT_RAW_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")

Part = TypeVar("Part")


def load_campaign(path: str | Path, *, runs_here: bool = True) -> Campaign:
    """Read and check a campaign file. CampaignError lists every mistake in it.

    Unless the campaign `runs_here`, the variables that it needs are left to `check_this_host`."""
    path, mistakes = Path(path), Mistakes(str(path))
    if path.name.startswith("<mapping "):
        cause = "this campaign was given to run_campaign as a mapping, and a mapping is not stored"
        raise mistakes.fatal(None, cause, "`show` opens its trials. To run one again, use a campaign file.")
    return _load(read_text(path, mistakes), path.parent.resolve() / path.name, mistakes, runs_here)


def load_mapping(mapping: Mapping[str, object], *, runs_here: bool = True) -> Campaign:
    """Check a campaign that is given as data, as if it were a file in the current folder."""
    mistakes = Mistakes("<mapping>")
    try:
        text = json.dumps(mapping, ensure_ascii=False, allow_nan=False, indent=0, default=_as_json)
    except (TypeError, ValueError, RecursionError) as error:
        raise mistakes.fatal(None, str(error), "Use texts, paths, numbers, lists and mappings.") from None
    text = _NOT_RAW_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    try:
        campaign = _load(text, Path.cwd() / "campaign", mistakes, runs_here)
    except CampaignError as error:  # The caller never saw that text, so its line numbers would mislead.
        raise CampaignError([replace(problem, line=None) for problem in error.problems]) from None
    file = campaign.folder / f"<mapping {quote(campaign.name, safe=' ')[:200]}>"
    return campaign.model_copy(update={"file": file, "source": text})


def load_text(text: str, file: Path, *, runs_here: bool = True) -> Campaign:
    """Check a campaign as if `file` held this text."""
    return _load(text, file, Mistakes(file.name), runs_here)


def _as_json(value: Any) -> object:
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


def _load(text: str, file: Path, mistakes: Mistakes, runs_here: bool) -> Campaign:
    root = typed = compose(text, mistakes)
    builder = Builder(mistakes, file.parent)
    if not builder.is_mapping(root):
        raise mistakes.as_error()
    source, task_set = read_source(root, builder), root["task_set"]
    root = with_template(root, source, file.parent, mistakes)
    campaign = _read_campaign(root, file, builder, runs_here, source)
    if campaign is not None:
        _check_the_whole(root, campaign, mistakes)
    if campaign is not None and source and not mistakes:
        campaign = with_rows(campaign, source, task_set, mistakes)
    if campaign is None or mistakes:
        raise mistakes.as_error()
    return campaign.model_copy(update={"typed": typed})


def check_this_host(campaign: Campaign) -> None:
    """Refuse a campaign, loaded elsewhere, that needs a variable which is not set here."""
    mistakes = Mistakes(campaign.file.name)
    root = compose(campaign.source or read_text(campaign.file, mistakes), mistakes)
    source = campaign.task_set.source if campaign.task_set else None
    root = with_template(root, source, campaign.folder, mistakes)
    agents, tasks = (_one_or_many(root, noun, mistakes) for noun in ("agent", "task"))
    root = with_forms(
        root, {name: bool(each.url) for name, each in campaign.services.items() if each.configured}
    )
    hosts = Hosts(root, agents, tasks, campaign.folder, mistakes)
    hosts.take_over(campaign)
    References(root["services"], hosts, mistakes, runs_here=True, source=source).check(root, agents, tasks)
    if mistakes:
        raise mistakes.as_error()


def _read_campaign(
    root: Node, file: Path, builder: Builder, runs_here: bool, source: TaskSource | None
) -> Campaign | None:
    mistakes = builder.mistakes
    keys = keys_of(Campaign).keys()
    builder.check_keys(root, {*keys, "agent", "task", "task_set"})
    unknown = root.entries.keys() - keys - {"agent", "task"}

    agents, tasks = (_one_or_many(root, noun, mistakes) for noun in ("agent", "task"))
    if (agents.is_null or agents.value == {}) and not is_misspelt("agent", unknown):
        mistakes.add(agents.line, "the campaign has no 'agent'", "Add `agent: {command: ...}`.")
    counts = (len(section.entries) or 1 for section in (agents, tasks, root["candidates"]))
    if math.prod(counts) > MAX_CONDITIONS:
        cause = f"its agents, tasks and candidates make more than {MAX_CONDITIONS:,} combinations"
        raise mistakes.fatal(agents.line, cause, "Split it into several campaigns.")

    mcp_servers = McpServers(root, agents, file.parent, mistakes)
    root = mcp_servers.with_forms(root)
    hosts = Hosts(mcp_servers.within_reach(root), agents, tasks, file.parent, mistakes)
    references = References(root["services"], hosts, mistakes, runs_here, source)
    references.check(root, agents, tasks)
    targets = references.targets
    if (cost := root["limits"]["cost"]).text and not cost.is_null and not root["prices"].entries:
        fix = "Add `prices: {MODEL: {input: 2.5, output: 10}}`, per million tokens."
        mistakes.add(cost.line, "a cost limit needs the price of every model in use", fix)

    defaults = {} if root.has("name") else {"name": Node(file.stem, root.line, "name")}
    campaign = builder.build(
        Campaign,
        root.without("agent", "task", *unknown).with_entries(defaults),
        file=file,
        agents=_by_name(agents, lambda node: builder.build(Agent, node, host=hosts.of_agent(node)), builder),
        tasks=_by_name(tasks, lambda node: builder.build(Task, node, host=hosts.of_task(node)), builder)
        or {"task": Task()},
        services=_by_name(
            root["services"], lambda node: builder.build(Service, node, host=hosts.of_service(node)), builder
        ),
        candidates=_by_name(root["candidates"], partial(builder.build, CandidateSpec), builder),
        profiles=_by_name(root["profiles"], lambda node: read_profile(node, targets, builder), builder),
    )
    return campaign and mcp_servers.bind(campaign)


def _check_the_whole(root: Node, campaign: Campaign, mistakes: Mistakes) -> None:
    profiles = campaign.profiles
    certifies = any(each.is_searched or each.require for each in profiles.values())
    if campaign.target == 1 and (certifies or any(task.require for task in campaign.tasks.values())):
        cause = "no number of trials can certify a target of 100%"
        mistakes.add(root["target"].line, cause, "Write one below it, such as 95%.")
    if WHOLE_SET in campaign.tasks and campaign.tasks[WHOLE_SET].has_like_control:
        cause = "`like_control` compares with the recorded run of one task, and a task set has many"
        mistakes.add(
            root["tasks"][WHOLE_SET]["checks"].line,
            cause,
            'Check each row\'s answer, as with `contains: "{answer}"`.',
        )
    elif not any(service.replay for service in campaign.services.values()):
        for name in (name for name, task in campaign.tasks.items() if task.has_like_control):
            task = root["tasks"][name] if name in root["tasks"].entries else root["task"]
            cause = "`like_control` compares a trial with a recording, and no service is recorded"
            mistakes.add(task["checks"].line, cause, "Give the services `replay: strict` and a `cassette`.")
    for name, profile in profiles.items():
        line = root["profiles"][name].line
        if profile.counted_in_steps and not campaign.controls:
            cause = "`each` counts the steps of the controls, and there are none"
            mistakes.add(line, cause, "Raise `controls`.")
        if is_too_large(profile, campaign):
            cause = f"its levels, agents and tasks make more than {MAX_CONDITIONS:,} combinations"
            mistakes.add(line, cause, "Use fewer sweeps or fewer levels.")


def is_too_large(profile: Profile, campaign: Campaign) -> bool:
    return profile.conditions * len(campaign.agents) * len(campaign.tasks) > MAX_CONDITIONS


def _one_or_many(root: Node, singular: str, mistakes: Mistakes) -> Node:
    """The map by name, whichever of the two ways it was written."""
    one, many = root[singular], root[f"{singular}s"]
    if one.is_null:
        return many
    if many.entries or many.items or (many.text and not many.is_null):
        fix = f"Move the one under `{singular}s`, with a name."
        mistakes.add(max(one.line, many.line), f"both '{singular}' and '{singular}s' are given", fix)
    return many.with_entries({singular: one})


def _by_name(section: Node, read: Callable[[Node], Part | None], builder: Builder) -> dict[str, Part]:
    """The parts that could be built. The mistakes of the others are noted."""
    builder.is_mapping(section)
    for name, node in section.entries.items():
        if not name.strip() or re.search(r"[\x00-\x1f\x7f-\x9f]|^\xa0", name):
            cause = f"the name {name!r} is empty or holds an invisible character"
            builder.mistakes.add(node.line, cause, "Use one line of visible text.")
    return {name: part for name, node in section.entries.items() if (part := read(node)) is not None}
