"""Names what differs between two runs: by value and by file where that is known, and else by its pin."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from hardknock_chaos.analysis.listings import How, differences, holds, is_folder
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.results.changes import ChangedInput, Changes, Inputs, Part
from hardknock_chaos.results.gate import PinChange

UNPINNED = ("limits", "clock", "seed", "prices")
"""The campaign's keys that may differ although no pin does."""
_SHORT_FOR = {"agent": "agents.agent", "task": "tasks.task", "task_set": f"tasks.{WHOLE_SET}"}
_PARTS: dict[str, Part] = {
    "agents": "agent",
    "code": "agent",
    "models": "model",
    "tasks": "checks",
    "task_set": "checks",
    "graders": "checks",
    "judges": "checks",
    "services": "services",
    "profiles": "faults",
    "plugins": "faults",
    "workspace": "workspace",
    "tree": "workspace",
    "versions": "machine",
}
_OF_FILES = re.compile(r"tree|(?:code|graders|services|candidates)\..+|agents\..+\.files|judges\..+\.code")
_OF_THE_MODEL = re.compile(r"services\..+\.script(?:\.|$)")
_NOUNS = {"agent": "agent", "checks": "task", "services": "service", "campaign": "candidate"}


def changes_between(
    pins: Sequence[PinChange],
    before: Inputs | None = None,
    after: Inputs | None = None,
    *,
    values_before: Mapping[str, str | list[str]] | None = None,
    in_git: Mapping[str, How] = {},
) -> Changes:
    """`values_before` and `in_git` come from git: the earlier campaign, and the paths that differ."""
    old_values = before.values if before else values_before
    new_values = after.values if after else {}
    values = list(_values(pins, old_values if old_values and new_values else None, new_values))
    files = list(_listed_files(before, after, in_git) if before and after else _files(pins, after, in_git))
    named = {each.part for each in files} | ({"workspace"} if files else set())
    rest = [
        change
        for change in map(_of_a_pin, pins)
        if change
        and not (change.kind == "file" and change.part != "campaign" and (before and after))
        and not (change.kind == "file" and change.part in named)
    ]
    items = sorted([*values, *files, *rest], key=lambda each: get_args(Part).index(each.part))
    paths = [each.name for each in files] + ([after.campaign_file] if after and values else [])
    return Changes(
        items=list({(each.name, each.part): each for each in items}.values()),
        uncommitted=[path for path in paths if after and path in after.uncommitted],
        lacks_inputs=not (before and after),
    )


def _how(before: object, after: object) -> How:
    return "added" if before is None else "removed" if after is None else "changed"


def _part_of(key: str) -> Part:
    return "model" if _OF_THE_MODEL.match(key) else _PARTS.get(key.partition(".")[0], "campaign")


def _in_full(key: str) -> str:
    first, dot, rest = key.partition(".")
    return f"{_SHORT_FOR.get(first, first)}{dot}{rest}"


def _values(
    pins: Sequence[PinChange],
    before: Mapping[str, str | list[str]] | None,
    after: Mapping[str, str | list[str]],
) -> Iterator[ChangedInput]:
    """A value counts only if the pin of its section differs, so that a new spelling alone is no change."""
    spelt = {_in_full(key): key for key in (*(before or ()), *after)}
    old, new = (
        {_in_full(key): it if isinstance(it, str) else "\n".join(it) for key, it in side.items()}
        for side in (before or {}, after)
    )
    differing = [key for key in spelt if before is not None and old.get(key) != new.get(key)]
    sections = {it.pin.removeprefix("settings."): it for it in pins if it.pin.startswith("settings.")}
    sections = {_in_full(name) if name == "task_set" else name: pin for name, pin in sections.items()}

    def section_of(key: str) -> str | None:
        around = (name for name in (*sections, *UNPINNED) if f"{key}.".startswith(f"{name}."))
        return max(around, key=len, default=None)

    by_section = grouped(differing, section_of)
    had, has = (set(map(section_of, side)) for side in (old, new))
    for name in dict.fromkeys((*sections, *UNPINNED)):
        pin, keys = sections.get(name), by_section.get(name, [])
        is_in_one_run = bool(pin and None in (pin.before, pin.after) and "." in name)
        is_in_both_files = name in had and name in has
        if keys and (is_in_both_files or not is_in_one_run):
            for key in keys:
                was, now = old.get(key), new.get(key)
                part, how = _part_of(key), _how(was, now)
                yield ChangedInput(part=part, kind="value", name=spelt[key], how=how, before=was, after=now)
        elif pin and not (is_in_one_run and is_in_both_files):  # as when `--only` left it out
            short = next((it for it, full in _SHORT_FOR.items() if full == name), name)
            is_short = WHOLE_SET in name or any(key.startswith(f"{short}.") for key in after)
            how = _how(pin.before, pin.after) if is_in_one_run else "changed"
            yield ChangedInput(part=_part_of(name), kind="value", name=short if is_short else name, how=how)


def _listing(inputs: Inputs) -> dict[str, str]:
    return {path: hash for own in inputs.files.values() for path, hash in own.items()}


def _owner(path: str, *sides: Inputs) -> Part | None:
    """The part that lists the path most closely."""
    for fits in (str.__eq__, holds):
        for part, own in (each for side in sides for each in side.files.items()):
            if any(fits(entry, path) for entry in own):
                return part
    return None


def _listed_files(before: Inputs, after: Inputs, in_git: Mapping[str, How]) -> Iterator[ChangedInput]:
    """A folder that differs gives way to its files, if git can name them."""
    old, new = _listing(before), _listing(after)
    unlisted = {path: how for path, how in in_git.items() if not (path in old and path in new)}
    for entry, how in differences(old, new):
        inside = {path: it for path, it in unlisted.items() if is_folder(entry) and holds(entry, path)}
        for path, own in (inside or {entry: how}).items():
            yield ChangedInput(
                part=_owner(path, after, before) or "workspace", kind="file", name=path, how=own
            )


def _files(
    pins: Sequence[PinChange], after: Inputs | None, in_git: Mapping[str, How]
) -> Iterator[ChangedInput]:
    """The files that git names, of the parts whose pins show a change."""
    changed = {_part_of(each.pin) for each in pins if _OF_FILES.fullmatch(each.pin)}
    for path, how in in_git.items():
        part = (_owner(path, after) if after else None) or "workspace"
        if part in changed or "workspace" in changed:
            yield ChangedInput(part=part, kind="file", name=path, how=how)


def _of_a_pin(change: PinChange) -> ChangedInput | None:
    """None for a pin that is told in another way: by the campaign's values, or by the commits."""
    group, _, name = change.pin.partition(".")
    if group in ("settings", "commit", "dirty"):
        return None
    part, how = _part_of(name if group == "variables" else change.pin), _how(change.before, change.after)
    if _OF_FILES.fullmatch(change.pin):
        owner = name.rpartition(".")[0] if group in ("agents", "judges") else name
        whose = f"the {_NOUNS.get(part, part)}"
        whose += "" if owner in ("", "agent", "task", WHOLE_SET) else f" {owner}"
        return (
            ChangedInput(part=part, kind="file", name=f"the files of {whose}") if how == "changed" else None
        )
    if group == "models" and how != "changed":
        return ChangedInput(part=part, kind="value", name=f"calls to {name}", how=how)
    if change.pin.endswith(".env_file"):  # Its pin is a hash.
        return ChangedInput(part=part, kind="value", name=_variable(name), how=how)
    words = {
        "variables": _variable(name),
        "models": f"the model that answered for {name}",
        "agents": f"the version of {name.removesuffix('.version')}",
        "plugins": f"the plugin {name}",
        "versions": name.replace("_", "-"),
    }
    said, was, now = words.get(group, change.pin), _text(change.before), _text(change.after)
    return ChangedInput(part=part, kind="value", name=said, how=how, before=was, after=now)


def _variable(pin: str) -> str:
    """From a name such as `agents.naive.MODEL`."""
    owner, _, name = pin.partition(".")[2].rpartition(".")
    what = {"env_file": "the names in the env_file", "url": "the url"}.get(name, f"${name}")
    return f"{what} of {owner.removesuffix('.env_file')}"


def _text(value: object) -> str | None:
    return None if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
