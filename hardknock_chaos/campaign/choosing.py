"""The agent or the task that a command's option names."""

from collections.abc import Collection

from hardknock_chaos.errors import UsageError, did_you_mean


def chosen(noun: str, name: str | None, known: Collection[str], *, first_will_do: bool = False) -> str:
    if name is None and len(known) > 1 and not first_will_do:
        raise UsageError(
            f"the campaign has several {noun}s", f"Add --{noun} with one of: {', '.join(known)}."
        )
    if name is not None and name not in known:
        raise UsageError(f"the campaign has no {noun} '{name}'", did_you_mean(name, known))
    return name or next(iter(known))
