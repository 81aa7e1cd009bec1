"""The parts of a campaign, with one row of its task set filled in."""

from typing import Any, TypeVar

from hardknock_chaos.campaign.model.fields import MAX_PROMPT_BYTES
from hardknock_chaos.campaign.model.script import ParallelCall, ScriptReply
from hardknock_chaos.campaign.model.tasks import Check, Task
from hardknock_chaos.campaign.templates.answers import accepted_texts
from hardknock_chaos.campaign.templates.text import Fields, fields_in, filled
from hardknock_chaos.errors import UsageError

Part = TypeVar("Part")


def filled_task(template: Task, fields: Fields) -> Task:
    checks = tuple(_filled_check(check, fields) for check in template.checks)
    prompt, *turns = (filled_prompt(each, fields) for each in (template.prompt, *template.turns))
    return template.model_copy(update={"prompt": prompt, "turns": tuple(turns), "checks": checks})


def _filled_check(check: Check, fields: Fields) -> Check:
    """It keeps the template's name, which reports and the bridge may show to an agent."""
    if check.contains is None:
        return check
    texts = tuple(text for each in check.texts for text in accepted_texts(each, fields))
    return check.model_copy(update={"contains": texts, "whole_words": any(map(fields_in, check.texts))})


def filled_prompt(template: str, fields: Fields) -> str:
    """UsageError says why no agent could be given it."""
    prompt = filled(template, fields)
    if "\0" in prompt:
        raise UsageError("the prompt holds a NUL character, which no variable can hold", "Remove it.")
    if len(prompt.encode()) > MAX_PROMPT_BYTES:
        cause = f"the prompt is over {MAX_PROMPT_BYTES:,} bytes, more than a variable can hold"
        raise UsageError(cause, "Put the long part in a file of the workspace, and name that in the row.")
    if not prompt.strip() and fields_in(template):
        raise UsageError(f"the prompt, {template.strip()}, is empty", "Fill it in, or remove the row.")
    return prompt


def filled_script(part: Part, fields: Fields) -> Part:
    """A script, or a part of one, with the texts of `say` and `arguments` filled in."""
    result: Any = part
    if isinstance(part, str):
        result = filled(part, fields)
    elif isinstance(part, dict):
        result = {key: filled_script(each, fields) for key, each in part.items()}
    elif isinstance(part, list | tuple):
        result = type(part)(filled_script(each, fields) for each in part)
    elif isinstance(part, ScriptReply | ParallelCall):
        result = part.model_copy(update=filled_script(_fillable(part), fields))
    return result  # type: ignore[no-any-return]


def texts_of_script(part: object) -> list[str]:
    """The texts that `filled_script` fills."""
    if isinstance(part, ScriptReply | ParallelCall):
        part = _fillable(part)
    if isinstance(part, dict | list | tuple):
        inner = part.values() if isinstance(part, dict) else part
        return [text for each in inner for text in texts_of_script(each)]
    return [part] if isinstance(part, str) else []


def _fillable(reply: ScriptReply | ParallelCall) -> dict[str, Any]:
    return {key: value for key, value in reply if key not in ("call", "when")}
