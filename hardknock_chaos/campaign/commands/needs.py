"""The files that each part of a campaign needs."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from string import Template

from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.common.settings import Command

_Part = Agent | Service | Task

_NAMED = re.compile(r"""(>\s*)?("?)\$(?:HK_CAMPAIGN_DIR|\{HK_CAMPAIGN_DIR\})("?)/([^\n]*)""")
_ENTERED = re.compile(r"""\bcd +"?\$\{?HK_CAMPAIGN_DIR\}?([^\s;&|]*)""")
_ENDS_A_WORD = re.compile(r"""[\s"';|&<>()`,:]|$""")
_PATH = re.compile(r"""(>\s*["']?)?(?:^|(?<=[\s"'=:,;(<>]))(/(?!/)[^\s"';|&<>()`,:$]*)""")
_OF_THE_SYSTEM = re.compile(r"/(?:dev|proc|sys|run|var/run)(?:/|$)")
_SHARED = re.compile(r"/(?:[^/]*|(?:usr|usr/local|opt/homebrew)/(?:s?bin|lib|share)|var/(?:tmp|log|lib))")


def hidden_from(task: Task, campaign: Campaign) -> tuple[str, ...]:
    """The workspace paths that the agent must not get: the task's `hidden`, its files and the campaign."""
    own = [path for each in (campaign.file, *files_of(task, campaign)) for path in (each, each.resolve())]
    root = campaign.workspace.path
    inside = [path.relative_to(root).as_posix() for path in own if root and root in path.parents]
    return tuple(dict.fromkeys([*task.hidden, *inside]))


def files_of(part: _Part, campaign: Campaign) -> tuple[Path, ...]:
    files = files_named_by(commands_of(part), campaign) if part.files is None else part.files
    if isinstance(part, Task):
        files = tuple(dict.fromkeys((*files, *part.answer_files)))
    given_as_copies = [each.file.path for each in campaign.mcp_files]
    return tuple(path for path in files if path not in given_as_copies)


def files_named_by(commands: Iterable[Command | None], campaign: Campaign) -> tuple[Path, ...]:
    texts = _texts(list(commands))
    return tuple(dict.fromkeys(path for text in texts for path in _named_in(text, campaign.folder)))


def needed_files(campaign: Campaign) -> dict[str, tuple[Path, ...]]:
    """The files of each part, by a label such as `agent naive`."""
    sections: dict[str, Mapping[str, _Part]] = {
        "agent": campaign.agents,
        "task": campaign.tasks,
        "service": campaign.services,
    }
    of_candidates = {
        f"candidate {name}": (*files_named_by([each.command], campaign), *filter(None, [each.patch]))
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
    named = files_named_by([campaign.workspace.setup, *of_faults], campaign)
    return [*named, *(path for paths in needed_files(campaign).values() for path in paths)]


def places_to_load_from(campaign: Campaign) -> list[Path]:
    """The campaign's folder, and each folder that a command or a variable names, or names a file of.

    Of a folder that all programs share, such as /tmp or /usr/bin, only the named file counts."""
    parts: list[_Part] = [*campaign.agents.values(), *campaign.tasks.values(), *campaign.services.values()]
    passed = {name: text for part in parts for name, text in part.from_host().items() if name != "PATH"}
    environments = [each.env for each in (*parts, *campaign.candidates.values())]
    commands = [command for part in parts for command in commands_of(part)]
    commands += [campaign.workspace.setup, *(each.command for each in campaign.candidates.values())]
    texts = list(_texts(commands))
    texts += [*passed.values(), *(value for each in environments for value in each.values())]
    texts += _texts([each.home_files for each in campaign.agents.values()])
    named = [path for paths in needed_files(campaign).values() for path in paths]
    for text in texts:
        named += _named_in(text, campaign.folder)
        named += _absolute_paths(Template(text).safe_substitute(passed, HK_CAMPAIGN_DIR=campaign.folder))
    shared = {Path.home().resolve(), Path(tempfile.gettempdir()).resolve()}
    places = [campaign.folder.resolve()]
    for path in (Path(os.path.realpath(each)) for each in named if os.path.exists(each)):  # noqa: PTH110
        folder = path if path.is_dir() else path.parent
        if _OF_THE_SYSTEM.match(str(path)):
            continue
        if folder not in shared and not _SHARED.fullmatch(str(folder)):
            places.append(folder)
        elif path != folder:
            places.append(path)
    return list(dict.fromkeys(places))


def _absolute_paths(text: str) -> Iterator[Path]:
    """What is written to is left out. A path with spaces is found if it is quoted, or is the whole text."""
    wholes = [text, *text.split(":"), *re.findall(r"""(?<!>)(?<!> )["'](/[^"']+)["']""", text)]
    words = [found[2] for found in _PATH.finditer(text) if not found[1]]
    return (Path(each) for each in (*wholes, *words) if each.startswith("/"))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def commands_of(part: _Part) -> Iterable[Command | None]:
    if isinstance(part, Agent):
        return part.command, part.start, part.version
    if isinstance(part, Service):
        return part.start, None if part.configured else part.stdio, part.reset, part.auth.refresh
    return [*(check.command for check in part.checks), *part.mutants.values()]


def _named_in(text: str, folder: Path) -> Iterator[Path]:
    """The campaign's files that a text reads. A name may hold spaces, so the longest that exists is taken."""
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
