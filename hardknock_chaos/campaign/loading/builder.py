"""Makes a model of a node. The model's annotations decide what each text means."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, JsonValue, ValidationError

from hardknock_chaos.campaign.loading import messages
from hardknock_chaos.campaign.loading.annotations import (
    alternatives,
    choices_of,
    described_keys_of,
    keys_of,
    registry_of,
)
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.common.registry import Registry
from hardknock_chaos.errors import did_you_mean

Model = TypeVar("Model", bound=BaseModel)

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}\.000")  # thousands, in much of the world


class Builder:
    """Builds pydantic models from nodes. It notes each mistake and goes on."""

    def __init__(self, mistakes: Mistakes, folder: Path) -> None:
        self.mistakes = mistakes
        self.levels_read = 0
        self._folder = folder

    def build(self, model: type[Model], node: Node, **given: object) -> Model | None:
        """The model, or None once its mistakes are noted. `given` holds fields that are already built."""
        if not self.is_mapping(node):
            return None
        values = self._fields(model, node, given) | given
        try:
            return model.model_validate(values, context={"folder": self._folder})
        except ValidationError as error:
            for mistake in messages.explain(error, node, given.keys()):
                self.mistakes.add(*mistake)
            return None

    def is_mapping(self, node: Node) -> bool:
        """Whether it holds keys and values, or nothing. Anything else is noted."""
        if isinstance(node.value, dict) or node.is_null:
            return True
        self.mistakes.add(node.line, *messages.mismatch(node, "dict"))
        return False

    def choose(self, node: Node, choices: Iterable[str], more_advice: str = "") -> str | None:
        """The choice that a node names, whatever its case and separators."""
        if not node.is_scalar:
            self.mistakes.add(node.line, *messages.mismatch(node, "string"))
            return None
        if choice := spelled(node.text, choices):
            return choice
        fix = did_you_mean(node.text, choices) + more_advice
        self.mistakes.add(node.line, f"unknown {node.label} '{node.text}'", fix)
        return None

    def choose_installed(self, node: Node, registry: Registry[Any]) -> str | None:
        """The fault or protocol that a node names, if it is installed and in order."""
        group = f"hardknock_chaos.{registry.group}"
        advice = f" If it comes from a plugin, install that plugin's package, with an entry point in {group}."
        name = self.choose(node, registry, advice)
        if name and (flaw := registry.flaw(name)):
            self.mistakes.add(node.line, flaw.cause, flaw.fix or "")
            return None
        return name

    def check_keys(self, node: Node, known: Collection[str], advice: Mapping[str, str] | None = None) -> None:
        """Note each key that is not `known`. `advice` has the fix for those that are no misspelling."""
        for key, value in node.entries.items():
            if key in known:
                continue
            fix = (advice or {}).get(key) or did_you_mean(key, known)
            if " " in key and not get_close_matches(key, known):
                fix = "If this line is one text, put it in single quotes: ': ' starts a value."
            self.mistakes.add(value.line, f"unknown key {key!r}", fix)

    def _fields(self, model: type[BaseModel], node: Node, given: Collection[str] = ()) -> dict[str, Any]:
        keys = keys_of(model)
        self.check_keys(node, keys, getattr(model, "advice_on_keys", None))
        unknown = node.entries.keys() - keys.keys()
        forms = getattr(model, "needs_one_of", ())
        usual_form = () if any(node.has(key) or is_misspelt(key, unknown) for key in forms) else forms[:1]
        for key, field in keys.items():
            absent = (field.is_required() or key in usual_form) and key not in given and not node.has(key)
            # A key with a space is a text that YAML split at ': ', which is reported as such.
            if absent and not is_misspelt(key, unknown) and not any(" " in other for other in unknown):
                fix = f"Add it. {described_keys_of(model)[key].description or ''}".strip()
                self.mistakes.add(node[key].line, f"the key '{key}' is missing", fix)
        to_read = (key for key in keys if node.has(key) and key not in given)
        return {key: self._value(node[key], keys[key].annotation) for key in to_read}

    def _value(self, node: Node, annotation: Any) -> Any:
        if annotation is JsonValue:
            return _as_json(node)
        if registry := registry_of(annotation):
            return self.choose_installed(node, registry)
        if choices := choices_of(annotation):
            return self.choose(node, choices) or ""
        if _GROUPED.fullmatch(node.text) and int in alternatives(annotation):
            fix = f"Write {node.text.replace('.', '')} or {node.text.partition('.')[0]}."
            self.mistakes.add(node.line, f"the point in '{node.text}' is ambiguous", fix)
        for plain in alternatives(annotation):
            origin, arguments = get_origin(plain), get_args(plain)
            if origin is tuple and isinstance(node.value, list):
                return [self._value(item, arguments[0]) for item in node.items]
            if origin is dict and isinstance(node.value, dict):
                return {key: self._value(value, arguments[1]) for key, value in node.entries.items()}
            if isinstance(node.value, dict) and origin is None and issubclass(plain, BaseModel):
                return self._fields(plain, node)
        return _as_typed(node)


def spelled(text: str, choices: Iterable[str]) -> str | None:
    """The choice that differs from the text at most in case and separators."""
    if text in choices:
        return text
    letters = re.sub(r"[\s_-]", "", text).lower()
    return next((choice for choice in choices if choice.replace("_", "") == letters), None)


def is_misspelt(key: str, unknown_keys: Iterable[str]) -> bool:
    """Whether the key's absence is already explained by the did-you-mean of another."""
    return bool(get_close_matches(key, [unknown.lower() for unknown in unknown_keys]))


def _as_typed(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _as_typed(value) for key, value in node.value.items()}
    return node.text if node.is_scalar else [_as_typed(item) for item in node.items]


def _as_json(node: Node) -> JsonValue:
    if isinstance(node.value, dict):
        return {key: _as_json(value) for key, value in node.value.items()}
    if isinstance(node.value, list):
        return [_as_json(item) for item in node.value]
    if node.bare and (node.value.lower() in ("true", "false") or _JSON_NUMBER.fullmatch(node.value)):
        literal: JsonValue = json.loads(node.value.lower())
        return literal
    return None if node.is_null else node.value
