"""Reads a campaign file into nodes, in whichever Unicode encoding it was saved.

PyYAML's own loader keeps the last of two equal keys, and reads `on`, `no` and `1:30` as True, False and 90.
Here every scalar stays the text that was typed, and the key that it belongs to decides what it means.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import yaml

from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.campaign.yaml.syntax import QUOTE_IT, Parser, explain, is_cut_fraction
from hardknock_chaos.errors import did_you_mean

MAX_BYTES = 1_000_000
MAX_DEPTH = 40
MAX_NODES = 100_000
MAX_CHARACTERS = 10_000_000

_PROSE_KEYS = ("prompt", "turns", "say")
_CLIPPED = re.compile(r" #\w")

_STANDARD_TAGS = {f"tag:yaml.org,2002:{n}" for n in ("str", "int", "float", "bool", "null", "seq", "map")}


def compose(text: str, mistakes: Mistakes) -> Node:
    try:
        documents = [node for node in _Composer(text, mistakes).documents() if not node.is_null]
    except yaml.YAMLError as error:
        raise mistakes.fatal(*explain(error, text)) from None
    except (ValueError, OverflowError):
        cause = "an escape in double quotes is not a character"
        raise mistakes.fatal(None, cause, "Correct the \\u or \\U escape, or use single quotes.") from None
    if not documents:
        raise mistakes.fatal(1, "the file is empty", "Start with `agent: {command: ...}`.")
    if len(documents) > 1:
        mistakes.add(documents[1].line, "a second YAML document starts here", "Remove the --- above it.")
    return documents[0]


def read_text(path: Path, mistakes: Mistakes) -> str:
    content = _read_bytes(path, mistakes)
    if len(content) > MAX_BYTES:
        cause = f"the file is larger than {MAX_BYTES:,} bytes"
        raise mistakes.fatal(None, cause, "Move long texts into files of their own.")
    encoding = json.detect_encoding(content).removesuffix("-sig")  # YAML has the same encodings as JSON.
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise mistakes.fatal(line, f"this is not {encoding.upper()} text", "Save it as UTF-8.") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path, mistakes: Mistakes) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise mistakes.fatal(None, "there is no such file", _one_of_those_in(path.parent, path)) from None
    except IsADirectoryError:
        raise mistakes.fatal(None, "this is a folder, not a file", _one_of_those_in(path, path)) from None
    except OSError as error:
        cause = f"the file cannot be read: {error.strerror}"
        raise mistakes.fatal(None, cause, "Check its path and its permissions.") from None


def _one_of_those_in(folder: Path, asked: Path) -> str:
    files = [str(file) for pattern in ("*.yaml", "*.yml") for file in folder.glob(pattern)]
    return did_you_mean(str(asked), files) if files else "Give the path of a campaign's YAML file."


class _Composer:
    def __init__(self, text: str, mistakes: Mistakes) -> None:
        self._text = text
        self._mistakes = mistakes
        self._events = yaml.parse(text, Parser)
        self._anchors: dict[str, Node] = {}
        self._nodes = self._characters = 0

    def documents(self) -> list[Node]:
        return [self._node(event, "", 0) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _node(self, event: yaml.NodeEvent, label: str, depth: int) -> Node:
        line = _line(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", line, label, depth)
        self._count(line, depth, getattr(event, "value", ""))
        tag = getattr(event, "tag", None)
        if tag is not None and tag not in _STANDARD_TAGS:
            # Dropping the ! of `! grep ...` would turn a check into its opposite.
            self._mistakes.add(line, "YAML reads a leading ! as a tag, not as text", QUOTE_IT)
        if isinstance(event, yaml.ScalarEvent):
            bare = event.style is None and not (tag or "").endswith(":str")
            node = Node(self._scalar(event), line, label, bare)
            if bare and label in _PROSE_KEYS and _CLIPPED.match(self._text, _index(event.end_mark)):
                self._mistakes.add(line, "the # starts a comment, which cuts this text short", QUOTE_IT)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node([self._item(each, label, depth + 1) for each in self._children()], line, label)
        else:
            node = Node(self._entries(depth + 1), line, label)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self) -> Iterator[yaml.NodeEvent]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield event

    def _item(self, event: yaml.NodeEvent, label: str, depth: int) -> Node:
        return replace(self._node(event, label, depth), after_comma=self._is_after_comma(event))

    def _is_after_comma(self, event: yaml.Event) -> bool:
        start = _index(event.start_mark)
        return self._text[start - 1 : start] == ","

    def _scalar(self, event: yaml.ScalarEvent) -> str:
        if "\0" in event.value:
            self._mistakes.add(_line(event), "a value holds a NUL character", "Remove the \\0.")
        # JSON writes characters such as emoji as two escapes, which PyYAML leaves apart.
        return event.value.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16")

    def _entries(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key_event in self._children():
            key = self._node(key_event, "", depth)
            value_event = cast(yaml.NodeEvent, next(self._events))
            value = replace(self._node(value_event, key.text, depth), line=key.line)
            if not key.is_scalar:
                self._mistakes.add(key.line, "a list or a { } stands where a key belongs", QUOTE_IT)
            elif value.is_null and ":" not in self._between(key_event, value_event):
                self._note_stray(key)
                last = own.get(next(reversed(own), ""))
                if last and self._is_after_comma(key_event) and is_cut_fraction(last.text, key.text):
                    # The checks go on with what was meant, or they would blame its first half too.
                    own[last.label] = replace(last, value=f"{last.text}.{key.text}")
            elif key.bare and key.text == "<<":
                merged = self._merged(value) | merged
            elif key.text in own:
                cause = f"duplicate key '{key.text}': it is already on line {own[key.text].line}"
                self._mistakes.add(key.line, cause, "Remove or rename one of them.")
            else:
                own[key.text] = value
        return merged | own

    def _between(self, first: yaml.Event, second: yaml.Event) -> str:
        return self._text[_index(first.end_mark) : _index(second.start_mark)]

    def _note_stray(self, key: Node) -> None:
        if ":" in key.text:
            cause, fix = f"a space is missing after the colon in '{key.text}'", "Write `key: value`."
        else:
            cause = f"'{key.text}' has no key: inside {{ }}, a comma ends a value"
            fix = "Write a fraction with a point, like 1.5, and quote a text that holds a comma."
        self._mistakes.add(key.line, cause, fix)

    def _merged(self, value: Node) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for source in value.items or [value]:
            if not isinstance(source.value, dict):
                self._mistakes.add(value.line, "<< merges only keys and values", "Write `<<: *anchor`.")
            entries |= {key: node for key, node in source.entries.items() if key not in entries}
        return entries

    def _alias(self, anchor: str, line: int, label: str, depth: int) -> Node:
        if anchor not in self._anchors:
            fix = did_you_mean(anchor, self._anchors) if self._anchors else QUOTE_IT
            raise self._mistakes.fatal(line, f"*{anchor} refers to no finished &{anchor} before it", fix)
        self._count_copy(self._anchors[anchor], line, depth)
        return replace(self._anchors[anchor], label=label)

    def _count_copy(self, node: Node, line: int, depth: int) -> None:
        self._count(line, depth, node.text)
        for child in (*node.items, *node.entries.values()):
            self._count_copy(child, line, depth + 1)

    def _count(self, line: int, depth: int, text: str) -> None:
        self._nodes += 1
        self._characters += len(text)
        if depth > MAX_DEPTH:
            raise self._mistakes.fatal(line, f"values nest more than {MAX_DEPTH} deep", "Flatten them.")
        if self._nodes > MAX_NODES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_NODES:,} values or {MAX_CHARACTERS:,} characters"
            cause = f"with its aliases, the file is over {limits}"
            raise self._mistakes.fatal(line, cause, "Split it into several campaigns.")


def _index(mark: object) -> int:
    return getattr(mark, "index", 0)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
