"""The text of the campaign file that a scan leaves."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

_WIDTH = 130
_HEAD = """\
# Written by `hardknock-chaos scan`. Commit it with its cassette, which holds one recorded run of the agent.
#   To try the faults below again:      hardknock-chaos run {file}
#   To note what holds today:           hardknock-chaos baseline {file} --file baseline.json
#   To exit 1 if that no longer holds:  hardknock-chaos run {file} --baseline baseline.json
# Every trial replays the cassette, so it needs no key and reaches no service.
# To record again, as after a change of prompt, delete both files and scan again.
"""
_ORDER = ("name", "workspace", "clock", "agent", "services", "task")
_SECTIONS = ("agent", "services", "task", "profiles")
_COMMENTS = {
    ("clock", "skip"): "time in which the agent only waits is skipped",
    ("clock", "real"): "time cannot be skipped here, so long waits and stalled replies are not tried",
    ("repeats", "1"): "replays hardly vary, so each level and step gets one trial",
    ("verify_reflexes", "true"): "test the fixes that the failures suggest",
}
_LIKE_CONTROL = "like_control: the result must be the recorded one, with each write made exactly once"
_BY_EXPECTATION = {
    "stop": "The agent may get through these, or exit non-zero. A wrong result, a duplicate or a hang fails.",
    "recover": "These troubles end, so the agent should get through. A sweep finds how much it can take.",
}
_PLAIN = re.compile(r"[\w./][\w./ -]*(?<! )", re.ASCII)


def campaign_text(mapping: Mapping[str, Any], file: str = "campaign.yaml") -> str:
    """A campaign as commented YAML, which reads back as `mapping`."""
    keys = sorted(mapping, key=lambda key: _ORDER.index(key) if key in _ORDER else 99 + (key == "profiles"))
    blocks, was_section = [_HEAD.format(file=shlex.quote(ascii(file)[1:-1]))], True
    for key in keys:
        value = mapping[key]
        is_section = key in _SECTIONS and isinstance(value, Mapping) and bool(value)
        lines = list(_section(key, value) if is_section else _entry(key, value, ""))
        if comment := _COMMENTS.get((key, _flow(value))):
            lines[0] += f"  # {comment}"
        blocks += ["\n"] * (is_section or was_section) + [f"{line}\n" for line in lines]
        was_section = is_section
    return "".join(blocks)


def _section(key: str, entries: Mapping[str, Any]) -> Iterator[str]:
    yield f"{key}:"
    last_comment = None
    for name, value in entries.items():
        if (comment := _comment_on(key, name, value)) and comment != last_comment:
            yield f"  # {comment}"
        last_comment = comment
        yield from _entry(name, value, "  ")


def _comment_on(section: str, name: str, value: Any) -> str | None:
    if section == "profiles":
        return _BY_EXPECTATION[value.get("expect", "recover")]
    return (
        _LIKE_CONTROL if (section, name) == ("task", "checks") and {"like_control": True} in value else None
    )


def _entry(key: str, value: Any, indent: str) -> Iterator[str]:
    """One line if it fits. Otherwise a mapping gets a line for each key, and a list is wrapped."""
    start = f"{indent}{_flow(key)}:"
    if len(line := f"{start} {_flow(value)}") <= _WIDTH or not value or isinstance(value, str):
        yield line
    elif isinstance(value, Mapping):
        yield start
        for name, inner in value.items():
            yield from _entry(name, inner, f"{indent}  ")
    elif isinstance(value, list | tuple):
        line = f"{start} [{_flow(value[0])}"
        for item in map(_flow, value[1:]):
            if len(f"{line}, {item}]") > _WIDTH:
                yield f"{line},"
                line = f"{indent}  {item}"
            else:
                line += f", {item}"
        yield f"{line}]"
    else:
        yield line


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    # In a list, PyYAML writes a value as it must stand inside brackets, and quotes a text such as `yes`.
    style = '"' if isinstance(value, str) and not _PLAIN.fullmatch(value) else None
    text = yaml.safe_dump(
        [value], default_style=style, default_flow_style=True, allow_unicode=True, width=2**31
    )
    return text.strip()[1:-1]
