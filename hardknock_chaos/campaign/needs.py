"""The files that each part of a campaign needs."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hardknock_chaos.campaign.schema import Agent, Campaign
from hardknock_chaos.campaign.services import Service
from hardknock_chaos.campaign.tasks import Task
from hardknock_chaos.settings import Command

_NAMED = re.compile(r"""(>\s*)?("?)\$(?:HK_CAMPAIGN_DIR|\{HK_CAMPAIGN_DIR\})("?)/([^\n]*)""")
_ENTERED = re.compile(r"""\bcd +"?\$\{?HK_CAMPAIGN_DIR\}?([^\s;&|]*)""")
_ENDS_A_WORD = re.compile(r"""[\s"';|&<>()`,:]|$""")


def files_of(part: Agent | Service | Task, campaign: Campaign) -> tuple[Path, ...]:
    if part.files is not None:
        return part.files
    return _named_by(_commands(part), campaign)


def _named_by(commands: Iterable[Command | None], campaign: Campaign) -> tuple[Path, ...]:
    texts = (text for command in commands if command for text in _items(command))
    return tuple(dict.fromkeys(path for text in texts for path in _named_in(text, campaign.folder)))


def needed_files(campaign: Campaign) -> dict[str, tuple[Path, ...]]:
    """By a label such as `agent naive`."""
    sections: dict[str, Mapping[str, Agent | Task | Service]] = {
        "agent": campaign.agents,
        "task": campaign.tasks,
        "service": campaign.services,
    }
    of_candidates = {
        f"candidate {name}": (*_named_by([each.command], campaign), *filter(None, [each.patch]))
        for name, each in campaign.candidates.items()
    }
    return of_candidates | {
        f"{noun} {name}": files_of(part, campaign)
        for noun, parts in sections.items()
        for name, part in parts.items()
    }


def travelling_files(campaign: Campaign) -> list[Path]:
    """What another machine needs: each part's files, and those that `setup` and the faults name."""
    of_faults = _texts([profile.model_dump() for profile in campaign.profiles.values()])
    named = _named_by([campaign.workspace.setup, *of_faults], campaign)
    return [*named, *(path for paths in needed_files(campaign).values() for path in paths)]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _commands(part: Agent | Service | Task) -> Iterable[Command | None]:
    if isinstance(part, Agent):
        return part.command, part.start, part.version
    if isinstance(part, Service):
        return part.start, part.stdio, part.reset, part.auth.refresh
    return [*(check.run for check in part.checks), *part.mutants.values()]


def _items(command: Command) -> Iterable[str]:
    return [command] if isinstance(command, str) else command


def _named_in(text: str, folder: Path) -> Iterator[Path]:
    """A name may hold spaces, so each takes the longest word that exists. What is written to is left out."""
    position = 0
    while found := _NAMED.search(text, position):
        position, rest = found.start(4), found[4][:1000]
        words = [rest[: end.start()] for end in _ENDS_A_WORD.finditer(rest)]
        paths = (
            Path(os.path.normpath(folder / word.replace('"', "").replace("\\ ", " "))) for word in words[::-1]
        )
        path = next((path for path in paths if os.path.exists(path)), folder)  # noqa: PTH110
        if not found[1] and not folder.is_relative_to(path):
            yield path
    if entered := _ENTERED.search(text):
        inside = folder / entered[1].replace('"', "").lstrip("/")
        names = re.findall(r"""(>\s*)?([^\s"';|&<>()`$]+)""", text[entered.end() :])
        paths = (Path(os.path.normpath(inside / name)) for written, name in names if not written)
        yield from (path for path in paths if os.path.isfile(path))  # noqa: PTH113
