"""A summary's last lines: what the run spent, and what its result is a result of."""

from hardknock_chaos.reports.wording.phrases import SHORT_HASH, money, spending
from hardknock_chaos.results import RunResult
from hardknock_chaos.studies.counts import usage_of


def total(result: RunResult) -> str | None:
    """None if nothing was spent: no model was called, or only a scripted one with no price."""
    if not any(trial.models and (trial.cost or trial.basis != "scripted") for trial in result.trials):
        return None
    usage, known = usage_of(result.trials), sum(trial.cost or 0 for trial in result.trials)
    floor = f" (at least {money(known)})" if known and usage.cost is None else ""
    return f"In all: {spending(**usage.model_dump())}{floor}"


def pins(result: RunResult) -> str | None:
    pinned = result.pins
    parts = [f"{key} {pinned[key][:SHORT_HASH]}" for key in ("commit", "tree", "campaign") if pinned.get(key)]
    if pinned.get("commit") and pinned.get("dirty"):
        parts[0] += " with changes"
    parts += [
        f"{name} {each['version']}" for name, each in pinned.get("agents", {}).items() if each["version"]
    ]
    for asked, answered in pinned.get("models", {}).items():
        parts.append(
            f"model {asked}" + ("" if answered in ([], [asked]) else f" as {' and '.join(answered)}")
        )
    if version := pinned.get("versions", {}).get("hardknock_chaos"):
        parts.append(f"hardknock-chaos {version}")
    return f"Pins: {', '.join(parts)}" if parts else None
