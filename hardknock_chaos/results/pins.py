"""Pins are the hashes and versions of what a run tested. This module compares those of two runs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hardknock_chaos.common import seeds
from hardknock_chaos.results import Trial
from hardknock_chaos.results.gate import PinChange

Pins = dict[str, Any]


def models_of(trials: Iterable[Trial]) -> dict[str, list[str]]:
    models: dict[str, dict[str, None]] = {}
    for trial in trials:
        for asked, answered in trial.models.items():
            models.setdefault(asked, {}).update(dict.fromkeys(answered))
    return {asked: list(answered) for asked, answered in models.items()}


def checks_of(pins: Pins, task: str | None, *, with_rows: bool = True) -> str | None:
    """A hash of what the campaign accepts as a success, whatever the prompt and the workspace.

    None if that is not known: version 0.1.0 did not pin it."""
    if (judges := pins.get("judges", {}).get(task)) is None:
        return None
    own = [judges.get(key) for key in ("checks", "forbid", "fail_on", "env", "code")]
    own += [judges[key] for key in ("budget", "prices") if key in judges]  # Without one, the hash is as ever.
    files = pins.get("graders", {}).get(task)
    if "rows" in judges:  # A task set's rows hold what is expected.
        files = [files, judges["rows"]] if with_rows else judges["files_but_rows"]
    return f"{seeds.derive(own, files):016x}"


def pin_changes(before: Pins, after: Pins) -> list[PinChange]:
    """The pins that differ, with each change listed once.

    `campaign` and `judges` are left out, since other pins say which part changed; only the code of checks has
    no other pin. A variable or agent's code that just one run pinned is left out: 0.1.0 pinned neither."""
    old, new = dict(_flat(before)), dict(_flat(after))
    left_out = {pin for pin in old.keys() ^ new.keys() if pin.startswith(("variables.", "code."))}
    # A plugin that only the first run used is no change. One that has gone missing is pinned as such.
    left_out |= {pin for pin in old.keys() - new.keys() if pin.startswith("plugins.")}
    for agent in after.get("code", ()):
        if any(old.get(pin) != new.get(pin) for pin in (f"agents.{agent}.files", f"settings.agents.{agent}")):
            left_out.add(f"code.{agent}")
    left_out |= {pin for pin in old | new if pin.partition(".")[0] in ("campaign", "judges")}
    for task in after.get("judges", {}).keys() & before.get("judges", {}).keys():
        if all(old.get(pin) == new.get(pin) for pin in (f"graders.{task}", f"settings.tasks.{task}")):
            left_out.discard(f"judges.{task}.code")
    return [
        PinChange(pin=pin, before=old.get(pin), after=new.get(pin))
        for pin in old | new
        if old.get(pin) != new.get(pin) and pin not in left_out
    ]


def _flat(pins: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in pins.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
