"""A JSON Schema of campaign files, for editors. The loader has the last word, and checks more."""

from typing import Any, get_args, get_origin

from pydantic import BaseModel, JsonValue
from pydantic.fields import FieldInfo

from hardknock_chaos.campaign.loading.annotations import (
    alternatives,
    choices_of,
    described_keys_of,
    is_duration,
    is_number,
)
from hardknock_chaos.campaign.loading.ladders import MODES, Range
from hardknock_chaos.campaign.model.campaign import Agent, Campaign, Workspace
from hardknock_chaos.campaign.model.task_source import TASK_SOURCES
from hardknock_chaos.campaign.model.tasks import Check, Task
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.registry import FAULTS

Schema = dict[str, Any]

_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_DURATION: Schema = {"anyOf": [{"type": "string", "pattern": r"^\s*(0|[0-9.]+\s*[A-Za-z].*)$"}, {"const": 0}]}
_PLAIN: dict[object, Schema] = {
    bool: {"type": "boolean"},
    int: {"type": ["integer", "string"], "pattern": r"^\s*[0-9]"},
    float: {"type": ["number", "string"], "pattern": r"^\s*[0-9.]"},
}
_EITHER = (("agent", "agents"), ("task", "task_set"), ("tasks", "task_set"))
_SHORTHANDS: dict[object, list[Schema]] = {
    Workspace: [_TEXT],
    Check: [_TEXT, {"type": "array", "items": _TEXT}],
}


def campaign_schema() -> Schema:
    schema = _model(Campaign)
    schema["properties"] |= {"agent": _model(Agent), "task": _model(Task), "task_set": _task_set()}
    del schema["required"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A hardknock-chaos campaign",
        **schema,
        "anyOf": [{"required": [key]} for key in ("agent", "agents", "task_set")],
        "not": {"anyOf": [{"required": list(keys)} for keys in _EITHER]},
    }


def _task_set() -> Schema:
    schema = _model(Task)
    id = {"description": "A task's id, like \"{ticket}\". By default the `id` field, or the row's number."}
    for source in TASK_SOURCES.usable.values():
        schema["properties"] |= _model(source)["properties"]
    schema["properties"]["id"] = id | _TEXT
    return schema | {
        "description": "A task for each row of a source, in place of `task` and `tasks`.",
        "oneOf": [{"required": [name]} for name in TASK_SOURCES.usable],
    }


def _model(model: type[BaseModel]) -> Schema:
    keys = described_keys_of(model)
    return {
        "type": ["object", "null"],
        "description": " ".join((model.__doc__ or "").split()),
        "properties": {key: _field(field, may_climb=issubclass(model, Fault)) for key, field in keys.items()},
        "required": [key for key, field in keys.items() if field.is_required()],
        "additionalProperties": False,
    }


def _field(field: FieldInfo, *, may_climb: bool) -> Schema:
    options = [_DURATION] if is_duration(field) else _options(field.annotation)
    if may_climb and is_number(field):
        listed, span = {"type": "array", "items": options[0]}, {"type": "string", "pattern": r".\.\.."}
        levels = {"anyOf": [listed, span, _model(Range), {"const": "each"}]}
        ladder = {"properties": dict.fromkeys(MODES, levels), "additionalProperties": False}
        options.append({"type": "object", **ladder, "minProperties": 1, "maxProperties": 1})
    if not field.is_required():
        options.append({"type": "null"})
    return {"description": " ".join((field.description or "").split()), "anyOf": options}


def _options(annotation: Any) -> list[Schema]:
    if annotation is JsonValue:
        return [{}]
    options: list[Schema] = [{"enum": choices}] if (choices := choices_of(annotation)) else []
    for plain in alternatives(annotation):
        origin, arguments = get_origin(plain), get_args(plain)
        if origin is tuple:
            options.append({"type": "array", "items": {"anyOf": _options(arguments[0])}})
        elif origin is dict:
            options.append({"type": "object", "additionalProperties": {"anyOf": _options(arguments[1])}})
        elif plain is Fault:
            options.append(_fault())
        elif origin is None and issubclass(plain, BaseModel):
            options += [_model(plain), *_SHORTHANDS.get(plain, [])]
        elif origin is None:
            options.append(_PLAIN.get(plain, _TEXT))
    return options


def _fault() -> Schema:
    return {
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(FAULTS.usable)}},
        "allOf": [
            {"if": {"properties": {"kind": {"const": kind}}}, "then": _model(fault)}
            for kind, fault in FAULTS.usable.items()
        ],
    }
