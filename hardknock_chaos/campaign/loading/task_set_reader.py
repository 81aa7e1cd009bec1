"""Reads `task_set`: its source, the keys that the source adds to the campaign, and every row."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from hardknock_chaos.campaign.loading.annotations import keys_of
from hardknock_chaos.campaign.loading.builder import Builder
from hardknock_chaos.campaign.loading.project import project_of
from hardknock_chaos.campaign.loading.row_safety import misuses_of_rows
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.filling import filled_prompt, texts_of_script
from hardknock_chaos.campaign.model.task_set import WHOLE_SET, TaskSet
from hardknock_chaos.campaign.model.task_source import TASK_SOURCES, SourceRow, TaskSource
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.campaign.templates.answers import accepted_texts
from hardknock_chaos.campaign.templates.text import Fields, filled, has_field
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.errors import UsageError

_MAX_BAD_ROWS = 3
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def read_source(root: Node, builder: Builder) -> TaskSource | None:
    """None if the campaign has no `task_set`. Nothing else can be checked past a mistake in the source."""
    node, mistakes = root["task_set"], builder.mistakes
    if "task_set" not in root.entries:
        return None
    for key in filter(root.has, ("task", "tasks")):
        fix = "Move the task's keys under `task_set`, or use two campaigns."
        raise mistakes.fatal(root[key].line, f"both '{key}' and 'task_set' are given", fix)
    named = [name for name in TASK_SOURCES if node.has(name)]
    if len(named) != 1:
        cause = f"`task_set` names {'more than one source' if named else 'no source'} of tasks"
        fix = f"Give it one of: {', '.join(sorted(TASK_SOURCES))}. Any other needs its plugin."
        raise mistakes.fatal(node.line, cause, fix)
    if flaw := TASK_SOURCES.flaw(named[0]):
        raise mistakes.fatal(node[named[0]].line, flaw.cause, flaw.fix or "")
    own = keys_of(kind := TASK_SOURCES[named[0]])
    builder.check_keys(node, {*own, "id", *keys_of(Task)})
    source = builder.build(kind, node.without(*node.entries.keys() - own.keys()))
    if node.has("id") and not node["id"].is_scalar:
        mistakes.add(node["id"].line, "'id' takes text", 'Put it in quotes, like "{ticket}".')
    if source is None or mistakes:
        raise mistakes.as_error()
    return source


def with_template(root: Node, source: TaskSource | None, folder: Path, mistakes: Mistakes) -> Node:
    """The campaign as if it had one task, the set's template, and the agent that the source supplies."""
    if source is None:
        return root
    node = root["task_set"]
    try:
        of_task, of_agent = source.task_keys(folder), source.agent_keys(folder)
    except UsageError as error:
        raise mistakes.fatal(node[source.key].line, error.cause, error.fix or "") from None
    template = _over(_as_node(of_task, node.line), node.without("id", *keys_of(type(source))))
    entries = {"tasks": Node({WHOLE_SET: template}, node.line, "tasks")}
    if source.default_workspace and root["workspace"].is_null:
        entries["workspace"] = _as_node(source.default_workspace, node.line, "workspace")
    if of_agent:
        given = _as_node(of_agent, node.line)
        if agents := root["agents"].entries:
            entries["agents"] = root["agents"].with_entries({n: _over(given, a) for n, a in agents.items()})
        else:
            entries["agent"] = _over(given, root["agent"])
    return root.without("task_set").with_entries(entries)


def _as_node(value: object, line: int, label: str = "") -> Node:
    if isinstance(value, Mapping):
        return Node({key: _as_node(each, line, key) for key, each in value.items()}, line, label)
    if isinstance(value, list | tuple):
        return Node([_as_node(each, line, label) for each in value], line, label)
    if isinstance(value, str | os.PathLike):
        return Node(os.fspath(value), line, label)
    return Node(json.dumps(value), line, label, bare=True)


def _over(given: Node, own: Node) -> Node:
    if own.is_null:
        return given
    if given.items and own.items and own.label not in ("command", "start", "version"):
        return Node(given.items + own.items, own.line, own.label)
    if isinstance(own.value, dict):
        return own.with_entries({key: _over(each, own[key]) for key, each in given.entries.items()})
    return own


def with_rows(campaign: Campaign, source: TaskSource, node: Node, mistakes: Mistakes) -> Campaign:
    """The campaign with its `task_set`. Each row that could not be run is a mistake."""
    line, shown = node[source.key].line, node[source.key].text or source.key
    reader, bad_rows = _RowReader(campaign, node["id"].text if node.has("id") else None), 0
    in_project = source.model_copy(update={"project": project_of(campaign)})
    try:
        for number, row in enumerate(in_project.rows(campaign.folder), 1):
            try:
                reader.add(row, number)
            except UsageError as error:
                mistakes.add(line, f"{shown}, {row.place or f'row {number}'}: {error.cause}", error.fix or "")
                if (bad_rows := bad_rows + 1) == _MAX_BAD_ROWS or not reader.rows:
                    break
    except UsageError as error:
        raise mistakes.fatal(line, f"{shown}: {error.cause}", error.fix or "") from None
    template = campaign.tasks[WHOLE_SET].model_copy(update={"answer_files": source.answer_files()})
    task_set = TaskSet(source, reader.rows, reader.digest())
    campaign = campaign.model_copy(update={"task_set": task_set, "tasks": {WHOLE_SET: template}})
    for cause, fix in () if bad_rows else reader.flaws():
        mistakes.add(line, f"{shown}: {cause}", fix)
    if first := next(iter(reader.rows.values()), None):
        for cause, fix in misuses_of_rows(campaign, source, json.loads(first)):
            mistakes.add(node.line, cause, fix)
    return campaign


class _RowReader:
    """Fills every template from each row, so that no trial meets a row that cannot be run."""

    def __init__(self, campaign: Campaign, id_template: str | None) -> None:
        task = campaign.tasks[WHOLE_SET]
        self.rows: dict[str, bytes] = {}
        self._places: dict[str, str] = {}
        self._id_template = id_template
        self._prompts = [
            *task.prompts,
            *(each.prompt for each in campaign.candidates.values() if each.prompt),
        ]
        self._answers = [text for check in task.checks for text in check.texts]
        self._has_an_answer = not self._answers
        scripted = texts_of_script([service.script for service in campaign.services.values()])
        self._scripted = {text for text in scripted if "{" in text}

    def add(self, row: SourceRow, number: int) -> None:
        fields = dict(row.fields)
        try:
            content = _as_json(fields).encode()
        except UnicodeEncodeError:
            raise UsageError("a \\u escape is half a character", "Correct it, or remove it.") from None
        except TypeError as error:
            raise UsageError(f"the row is not JSON data: {error}", "Repair the source's plugin.") from None
        id = self._id_of(fields, number)
        if id in self.rows:
            cause = f"the id '{id}' is repeated: {self._places[id]} has it too"
            raise UsageError(cause, 'Change one of them, or build the id from more fields: id: "{a}-{b}".')
        for template in self._prompts:
            filled_prompt(template, fields)
        for template in self._answers:
            if accepted_texts(template, fields):
                self._has_an_answer = True
        for template in self._scripted:
            filled(template, fields)
        self.rows[id], self._places[id] = content, row.place or f"row {number}"

    def _id_of(self, fields: Fields, number: int) -> str:
        lacks_an_id = not has_field("id", fields) or ("id" in fields and fields["id"] in (None, ""))
        if self._id_template is None and lacks_an_id:
            return str(number)
        id = filled(self._id_template or "{id}", fields).strip()
        if id in ("", WHOLE_SET) or _INVISIBLE.search(id):
            cause = f"{id[:60]!r} cannot be a task's id"
            raise UsageError(cause, f"Use one line of visible text, other than {WHOLE_SET}.")
        return id

    def flaws(self) -> Iterator[tuple[str, str]]:
        """The cause and the fix of what is wrong with the set as a whole."""
        if not self.rows:
            yield "the set has no tasks", "Add at least one."
        elif not self._has_an_answer:
            yield "every row's answer is empty, and so accepts nothing", "Name another field in `contains`."

    def digest(self) -> str:
        digest = hashlib.sha256()
        for id in sorted(self.rows):
            digest.update(b"%b\0%b\0" % (id.encode(), self.rows[id]))
        return digest.hexdigest()[:16]
