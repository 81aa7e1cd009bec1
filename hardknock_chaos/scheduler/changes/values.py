"""A campaign's values as they were typed, in a form that is safe to commit."""

import json
import re
from collections.abc import Iterator

from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.yaml.nodes import Node
from hardknock_chaos.redaction.redactor import REDACTED, Redactor, found_label
from hardknock_chaos.redaction.sensitivity import Sensitivity, is_hard_to_guess, label_of
from hardknock_chaos.redaction.variables import hidden, sensitivity_in_a_file, url_without_secrets
from hardknock_chaos.trial.environment.secrets import redactor_for

_LONGEST_VALUE = 10_000
_URL = re.compile(r"""\b[a-z][a-z0-9+.-]{0,20}://[^\s"'<>]+""", re.IGNORECASE)
_RUN_OF_SYMBOLS = re.compile(r"[A-Za-z0-9_+=-]{24,}")
_ASSIGNMENT = re.compile(r"""\b([\w-]{1,60})=("[^"$]*"|'[^']*'|[^\s"'$;&|]+)""")
_HOME_FILE = re.compile(r"agents?\.(?:.*\.)?home_files\.")
_NAMES_NO_SECRET = ("secret_env", "pass_env", "auth")
"""Keys of the campaign that sound like a secret's name."""


def values_of(campaign: Campaign) -> dict[str, str | list[str]]:
    """Each value by its key. A list is one value, so that an item that is put first moves no other key."""
    if campaign.typed is None:
        return {}
    redactor = redactor_for(campaign)
    leaves = list(_leaves(campaign.typed, ""))
    for _, node in leaves:  # One value may name a secret that an earlier one has bare.
        _text(node, redactor)
    return {
        # A home file is where tools keep their logins, in any form.
        redactor.text(key): label_of(node.text) if _HOME_FILE.match(key) else _stored(_text(node, redactor))
        for key, node in leaves
    }


def _leaves(node: Node, prefix: str) -> Iterator[tuple[str, Node]]:
    for key, each in node.entries.items():
        if each.entries:
            yield from _leaves(each, f"{prefix}{key}.")
        elif not each.is_null:
            yield f"{prefix}{key}", each


def _text(node: Node, redactor: Redactor, *, is_nested: bool = False) -> str:
    if isinstance(node.value, dict):
        entries = (f"{key}: {_text(each, redactor, is_nested=True)}" for key, each in node.value.items())
        return redactor.known(f"{{{', '.join(entries)}}}".encode()).decode()
    if isinstance(node.value, list):
        # In a command, one word may say that the next is a secret.
        named = {each.value for each in redactor.notice(" ".join(item.text for item in node.value))}
        items = (
            label_of(each.text) if each.text in named else _text(each, redactor, is_nested=True)
            for each in node.value
        )
        return f"[{', '.join(items)}]"
    text = _without_secrets(node.label, node.text, redactor)
    return json.dumps(text, ensure_ascii=False) if is_nested and not node.bare and "\n" not in text else text


def _without_secrets(name: str, text: str, redactor: Redactor) -> str:
    """A value that may be a setting gives way to a label, so that a change to it still shows."""
    sensitivity = sensitivity_in_a_file("" if name in _NAMES_NO_SECRET else name, text)
    if sensitivity >= Sensitivity.NAMED:
        redactor.add_found([text])
        return hidden(text, sensitivity)
    text = _URL.sub(lambda url: url_without_secrets(name, url[0]), redactor.labelled(text, _quick_label))
    text = _ASSIGNMENT.sub(_unless_secret, text)
    return _RUN_OF_SYMBOLS.sub(
        lambda word: found_label(word[0], _quick_label) if is_hard_to_guess(word[0]) else word[0], text
    )


def _unless_secret(assignment: re.Match[str]) -> str:
    name, value = assignment[1], assignment[2].strip("\"'")
    sensitivity = sensitivity_in_a_file(name, value)
    is_secret = sensitivity >= Sensitivity.NAMED and not value.startswith(REDACTED[:-1])
    return f"{name}={hidden(value, sensitivity)}" if is_secret else assignment[0]


def _quick_label(value: str) -> str:
    return f"{REDACTED[:-1]}-{digest(value)[:6]}]"


def _stored(text: str) -> str | list[str]:
    if len(text) > _LONGEST_VALUE:
        text = f"{text[:_LONGEST_VALUE]} [the rest: {digest(text)[:8]}]"
    lines = text.removesuffix("\n").split("\n")
    return lines if lines[1:] else lines[0]
