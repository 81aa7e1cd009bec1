"""The files that commands take from the user's real folders, and not from a trial's worktree."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from hardknock_chaos.campaign.commands.needs import files_named_by
from hardknock_chaos.campaign.model.campaign import Campaign, CandidateSpec
from hardknock_chaos.common.settings import Command
from hardknock_chaos.errors import UsageError

_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s"';|&<>()`=]+)""")
_LOADS = re.compile(
    r"^\s*(?:import|from|source|\.)\s.*|.*(?:require\b|dirname|__file__|HK_CAMPAIGN_DIR).*", re.M
)
_MAX_SCRIPT_SIZE = 2**20


def words_of(command: Sequence[str] | None) -> list[str]:
    """A command's words, roughly as a shell splits them. A quoted text counts whole and word by word."""
    if not isinstance(command, str):
        return [word for item in command or () for word in dict.fromkeys([item, *words_of(item)])]
    words: list[str] = []
    for double, single, bare in _WORD.findall(command):
        words += [bare] if bare else words_of([double or single])
    return words


def absolute_words(command: Command | None, campaign: Campaign) -> Iterator[Path]:
    """The absolute paths in a command, including those from $HK_CAMPAIGN_DIR or the user's home."""
    for word in words_of(command):
        path = re.sub(r"^\$\{?HK_CAMPAIGN_DIR\}?", lambda _: str(campaign.folder), word)
        path = re.sub(r"^(\$\{?HOME\}?|~)(?=/)", lambda _: str(Path.home()), path)
        if path.startswith("/"):
            yield Path(os.path.normpath(path))


def _modules(words: list[str], folder: Path) -> Iterator[str]:
    for top in (word.partition(".")[0] for before, word in pairwise(words) if before == "-m"):
        yield from (name for name in (f"{top}.py", top) if top and os.path.exists(folder / name))  # noqa: PTH110


def relative_files(command: Command | None, folder: Path) -> Iterator[str]:
    """What the command would find by a relative path, if it ran in this folder."""
    words = words_of(command)
    if "cd" in words:
        return
    yield from _modules(words, folder)
    for position, word in enumerate(words):
        if word.strip("./") and not word.startswith("/") and (position or "/" in word):
            is_there = os.path.exists if "/" in word else os.path.isfile
            if is_there(folder / word):
                yield word


def require_server_files(campaign: Campaign, is_there: Callable[[str], bool]) -> None:
    """Refuses a stdio server that names a file by a path which `is_there` does not find where it runs."""
    for name, service in campaign.services.items():
        for word in relative_files(
            None if service.cwd or service.configured else service.stdio, campaign.folder
        ):
            if not is_there(word):
                raise UsageError(
                    f"{campaign.file}: the stdio server '{name}' names {word}, which is in the campaign's "
                    "folder. The server does not run there, and would not find it.",
                    f'Write "$HK_CAMPAIGN_DIR/{word}". Or add `cwd: .` to the service, if it is meant to '
                    "run in your real folder.",
                )


def why_patch_would_not_run(
    campaign: Campaign, candidate: CandidateSpec, patched: Collection[str]
) -> UsageError | None:
    """The error, if a patched file is loaded from the real folder. `patched` is relative to the workspace."""
    if campaign.workspace.path is None:
        return None
    root = campaign.workspace.path.resolve()
    for who, named in _run_from_real_folders(campaign, candidate):
        loaded = _with_what_they_load(path.resolve() for path in named)
        for path in sorted(patched):
            if any(map((root / path).is_relative_to, loaded)):
                return UsageError(
                    f"The patch changes {path}, but {who} takes that file from your own folder and not from "
                    "the worktree, so the patch would never run.",
                    f'Have its command name the worktree\'s copy, as in "$HK_WORKSPACE/{path}", in place of '
                    "$HK_CAMPAIGN_DIR or a path of your folder.",
                )
    return None


def _run_from_real_folders(campaign: Campaign, candidate: CandidateSpec) -> Iterator[tuple[str, list[Path]]]:
    for name, agent in campaign.agents.items():
        commands = [candidate.command or agent.command, agent.start]
        named = _named_by(commands, campaign)
        named += filter(Path.is_file, files_named_by((agent.env | candidate.env).values(), campaign))
        if "HK_CAMPAIGN_DIR" in repr(commands):
            named += agent.files or ()
        yield f"the agent '{name}'", named
    for name, service in campaign.services.items():
        command = None if service.configured else service.start or service.stdio
        named = _named_by([command], campaign)
        if folder := service.cwd or (service.start and campaign.folder):
            named += [folder / word for word in relative_files(command, folder)]
        yield f"the service '{name}'", named


def _named_by(commands: Iterable[Command | None], campaign: Campaign) -> list[Path]:
    named: list[Path] = []
    for command in filter(None, commands):
        named += files_named_by([command], campaign)
        named += filter(os.path.isfile, absolute_words(command, campaign))
        # As in `cd "$HK_CAMPAIGN_DIR" && python -m agent`.
        for folder in (path for path in absolute_words(command, campaign) if os.path.isdir(path)):  # noqa: PTH112
            named += [folder / name for name in _modules(words_of(command), folder)]
    return named


def _with_what_they_load(files: Iterable[Path]) -> set[Path]:
    """Scripts load their neighbours, which are found by name in lines that import or build a path."""
    found: set[Path] = set()
    pending = [(file, file.parent) for file in files]
    while pending:
        file, top = pending.pop()
        if file in found:
            continue
        found.add(file)
        with suppress(OSError, UnicodeDecodeError):
            if file.is_file() and file.stat().st_size < _MAX_SCRIPT_SIZE:
                lines = _LOADS.findall(file.read_text(encoding="utf-8"))
                names = set(re.findall(r"[\w-]+", " ".join(lines)))
                pending += [(each, top) for folder in {top, file.parent} for each in _called(names, folder)]
    return found


def _called(names: set[str], folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.is_dir() and entry.name in names and not entry.is_symlink():
            yield from _called(names | {"__init__", "index"}, entry)
        elif entry.stem in names and entry.is_file():
            yield entry
