"""Selectors: what chooses a request's model or prompt outside its normalised body, such as a header."""

import json
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.models.base import ModelDialect
from hardknock_chaos.recordings.details import fits
from hardknock_chaos.redaction.sensitivity import Sensitivity, names_a_model, sensitivity_of

HOST, BASE_PATH, MODEL = "the host", "the url's path", "the model"

_FIELDS_FOR_A_MODEL = {"model", "messages", "prompt", "system", "contents", "instructions", "input", "inputs"}
_SELECTS = re.compile(
    r"model|beta|prompt|deployment|provider|engine|llm|adapter|variant|(?:api|anthropic)-version|config|target",
    re.IGNORECASE,
)
_VARIES = re.compile(r"^x-stainless-|request|trace|session|span|correlation|retry|user-agent", re.IGNORECASE)
_STANDARD = re.compile(r"host|connection|accept.*|content-.*|transfer-encoding")
_STORED_BY_THE_PROVIDER = re.compile(r"(?:prompt|agent|assistant|deployment|model)_?(?:id)?", re.IGNORECASE)
_MIN_SETTING_LENGTH = 4  # a shorter one, such as 1, is a header's value by chance


@dataclass
class Surroundings:
    """What a trial knows of a service, other than the requests. It is filled in before the agent starts."""

    host: str | None = None
    """None on loopback, where an address says nothing of the model."""
    server: dict[str, str] = field(default_factory=dict)
    """For a service that the harness starts: hashes of its command, variables and files, by description."""
    settings: set[str] = field(default_factory=set)
    """The values of the agent's own variables."""


def asks_a_model(call: Call, body: Any) -> bool:
    """Whether the call is to a model. With an unknown protocol, the body's fields decide."""
    has_fields = isinstance(body, dict) and not _FIELDS_FOR_A_MODEL.isdisjoint(body)
    return call.info.generates or isinstance(call.dialect, ModelDialect) or has_fields


def has_a_prompt(call: Call, body: Any) -> bool:
    """Whether a model writes the reply. A call that only names a model may be answered with a credential."""
    names_one = isinstance(body, dict) and "model" in body
    return call.info.generates or (names_one and not {"messages", "prompt", "input"}.isdisjoint(body))


def in_headers(call: Call, settings: Container[str]) -> Iterator[tuple[str, str]]:
    """The headers that may choose a model, by name or value. Most others differ between equal trials."""
    found: dict[str, list[str]] = {}
    for name, value in ((name.lower(), value) for name, value in call.request.headers):
        if _is_noise(name):
            continue
        is_set = (len(value) >= _MIN_SETTING_LENGTH and value in settings) or names_a_model(value)
        if (is_set or _SELECTS.search(name)) and sensitivity_of(name, value) < Sensitivity.NAMED:
            found.setdefault(name, []).extend(map(str.strip, value.split(",")))
    return ((f"the header {name}", ",".join(sorted(values))) for name, values in found.items())


@lru_cache(maxsize=1024)
def _is_noise(header: str) -> bool:
    return bool(_STANDARD.fullmatch(header) or (_VARIES.search(header) and "model" not in header))


def in_body(document: Any) -> Iterator[tuple[str, str]]:
    """The ids of stored prompts and agents, which may look made up, and what a router reads in `metadata`."""
    if not isinstance(document, dict):
        return
    for key, item in document.items():
        id = item.get("id") if isinstance(item, dict) else item if key.lower().endswith("id") else None
        if isinstance(id, str) and _STORED_BY_THE_PROVIDER.fullmatch(key):
            yield f"the id in {key}", id
    if isinstance(metadata := document.get("metadata"), dict):
        for key, item in metadata.items():
            if _SELECTS.search(key) and not _VARIES.search(key):
                yield f"metadata.{key}", item if isinstance(item, str) else json.dumps(item, sort_keys=True)


def conflict(asked: Mapping[str, str], recorded: Mapping[str, str]) -> str | None:
    for name in {**asked, **recorded}:
        ours, theirs = asked.get(name), recorded.get(name)
        if name == HOST and ours is None:  # a stand-in address for a service that is never called
            continue
        if name == MODEL and theirs is None:  # it is in the path, from which earlier versions did not read it
            continue
        if ours is None or theirs is None or not fits(ours, theirs):
            return f"has {ours or 'nothing'} for {name} where the recording has {theirs or 'nothing'}"
    return None
