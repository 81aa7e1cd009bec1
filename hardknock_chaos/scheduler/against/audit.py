"""Whether the two sides really differ in all that has changed, and in nothing that judges. It blocks."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hardknock_chaos.campaign.commands.needs import files_named_by, needed_files
from hardknock_chaos.campaign.commands.outside import absolute_words, words_of
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.settings import Command, text_of
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.redirection.pythons import Python, virtual_environment
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.scheduler.against.commit import RefCommit
from hardknock_chaos.scheduler.pins.code import code_hashes, real_files_loaded
from hardknock_chaos.trial.environment.real_paths import tools_in

_LOCK_FILE = re.compile(
    r"(?:uv|poetry|pdm|pixi|Pipfile|yarn|bun)\.lockb?|(?:package|pnpm)-lock\.\w+|npm-shrinkwrap\.json"
    r"|pylock.*\.toml|(?:requirements|constraints).*\.txt"
)
_INSTALLS = re.compile(r"\b(?:install|sync|ci|yarn|make|just)\b|\.sh\b")
_INSTALLED = {"node_modules", "site-packages", ".venv", "venv"}


def real_code(campaign: Campaign, snapshot: Snapshot, noun: str) -> set[Path]:
    """The files that the agents, tasks or services load from outside the worktree."""
    loaded = (files for label, files in real_files_loaded(campaign, snapshot) if label.startswith(noun))
    return {Path(os.path.realpath(file)) for files in loaded for file in files}


@dataclass(frozen=True)
class ChangeAudit:
    """The present campaign and files, held against a commit."""

    ref: str
    commit: RefCommit
    campaign: Campaign
    now: Snapshot
    own_output: Collection[Path]

    @cached_property
    def changed(self) -> set[Path]:
        left_out = [each.resolve() for each in (*self.own_output, self.campaign.file)]
        left_out = [each for each in left_out if not self.campaign.folder.is_relative_to(each)]
        own = self.commit.changed - _within(self.commit.changed, left_out)
        return {each for each in own if "__pycache__" not in each.parts}

    def may_use_the_checkout(self, at_ref: Campaign) -> bool:
        """Whether the ref's agents or `setup` may read anything of the user's own folders."""
        name = "HK_CAMPAIGN_DIR"
        is_named = name in repr((at_ref.agents, at_ref.workspace.setup))
        return is_named or bool(self.importable or self.commit.files_with(name) - {self.campaign.file})

    @cached_property
    def of_agents(self) -> set[Path]:
        """The changed files that an agent or `setup` takes from the user's own folders."""
        texts = [text for each in self.campaign.agents.values() for text in each.env.values()]
        named = files_named_by([self.campaign.workspace.setup, *texts], self.campaign)
        return self._changed_of("agent") | _within(self.changed, [*named, *self.importable])

    def changed_in(self, copy: Path, files: Iterable[Path]) -> set[Path]:
        """Those of these files, in a copy of the commit, that have changed or gone since, as real paths."""
        copy = copy.resolve()
        return self.changed & {
            self.commit.top / it.relative_to(copy) for it in files if it.is_relative_to(copy)
        }

    @cached_property
    def importable(self) -> list[Path]:
        """The folders outside the workspace from which editable installs import the repository's code."""
        paths = (path.resolve() for python in self._pythons for _, path in python.editable_paths())
        own = _within(paths, [self.commit.top])
        own -= _within(
            own, filter(None, [self.campaign.workspace.path, *(it.prefix for it in self._pythons)])
        )
        return sorted(
            {each.parent if each.is_file() or (each / "__init__.py").exists() else each for each in own}
        )

    def require_the_same_graders(self) -> None:
        """Both sides would be judged by the new version, so a weaker one could hide harm."""
        if edited := (self._changed_of("task") - self._changed_of("agent")) & self.commit.paths:
            raise UsageError(
                f"{self._names(edited)}, by which both sides would be judged, changed since {self.ref}",
                "Commit that change on its own, and compare against that commit.",
            )

    def require_the_refs_code(self, at_ref: Campaign, base: Snapshot) -> None:
        """Refuse a ref that would run present code, or none."""
        commands = (command for each in at_ref.agents.values() for command in (each.command, each.start))
        named = {path.resolve() for each in commands for path in _typed_paths(each, at_ref)}
        real = (real_code(at_ref, base, "agent") | named) & (self.commit.paths | self.changed)
        if _within(self.changed, (each.parent for each in real)):  # It may load what lies beside it.
            raise UsageError(
                f"the agent takes {self._names(real)} from your checkout by a full path or a link, so "
                f"{self.ref} would run the present files too",
                'Name it as "$HK_CAMPAIGN_DIR/PATH" or "$HK_WORKSPACE/PATH", and make any link relative.',
            )
        for python in () if self._installs(at_ref) else self._pythons:
            copies = python.copies_from(self.commit.top)
            if copied := {path for path in self.changed for each in copies if str(path).endswith(f"/{each}")}:
                raise UsageError(
                    f"{python.executable} has its own installed copy of {self._names(copied)}, so both sides "
                    "would run the same code",
                    "Install the project with `pip install -e .`, or in `workspace.setup`.",
                )
        then, now = code_hashes(at_ref, base), code_hashes(self.campaign, self.now)
        for name in now:
            if (
                now[name]
                and not then[name]
                and at_ref.agents[name].command == self.campaign.agents[name].command
            ):
                raise UsageError(
                    f"{self.ref} does not have the code of the agent '{name}' to compare with",
                    "Commit the agent as it was, and then make your change.",
                )

    def no_difference(self, untested: Iterable[str]) -> UsageError:
        if said := " ".join(untested):
            return UsageError(f"the two sides would not differ. {said}")
        if self.changed:
            return UsageError(
                f"nothing that the agent is known to use differs from {self.ref}. Only this changed: "
                f"{self._names(self.changed)}",
                "If the agent loads such a file, list it under the agent's `files`.",
            )
        return UsageError(
            f"the agent's files and settings do not differ from {self.ref}, so there is nothing to compare",
            "Make your change first. If it is committed, name the commit before it, as in --against HEAD~1.",
        )

    def untested(self, at_ref: Campaign) -> Iterator[str]:
        """A sentence for each change that both sides have, or may have."""
        campaign, since = self.campaign, f"changed since {self.ref}"
        if not (self._installs(campaign) and self._installs(at_ref)) and (locks := self._lock_files()):
            yield (
                f"Not tested: {self._names(locks)} {since}, but both sides use the packages that are "
                "installed now. Install them in `workspace.setup`."
            )
        settings = [each.env_file for each in campaign.agents.values()]
        settings += [each.file.path for each in campaign.mcp_files]
        shared = self._changed_of("service") - self._changed_of("agent")
        shared |= _within(self.commit.changed, filter(None, settings))
        if shared := shared & self.commit.paths:
            yield f"Not tested: {self._names(shared)} {since}, but both sides use the present version."
        if unknown := self._outside_git():
            yield (
                f"Not tested: both sides run {self._names(unknown)}, which is newer than {self.ref} and is "
                "not in its repository. Commit it there, or build it in `workspace.setup`."
            )

    def _outside_git(self) -> set[Path]:
        campaign, workspace = self.campaign, self.campaign.workspace
        code = real_code(campaign, self.now, "agent")
        code = (code - _within(code, [self.commit.top])) | _within(code, self.commit.ignored)
        if workspace.path and not workspace.setup:  # A build may be listed among the tools.
            words = (word for each in campaign.agents.values() for word in words_of(each.command))
            named = (workspace.path / workspace.cwd / word for word in words)
            tools = [workspace.path / each for each in tools_in(workspace)]
            code |= _within(filter(os.path.isfile, named), tools)
        installed = [each.prefix for each in self._pythons if each.prefix]
        own = (each for each in code - _within(code, installed) if _INSTALLED.isdisjoint(each.parts))
        return {each for each in own if each.stat().st_mtime > self.commit.time + 1}

    def _lock_files(self) -> set[Path]:
        workspace = self.campaign.workspace
        places = [
            self.campaign.folder,
            *(each.parent for each in real_code(self.campaign, self.now, "agent")),
        ]
        places += [workspace.path / workspace.cwd] if workspace.path else []
        near = (it for it in self.changed if any(place.is_relative_to(it.parent) for place in places))
        return {
            path
            for path in near
            if _LOCK_FILE.fullmatch(path.name)
            or _dependencies(path.name, self.commit.content(path))
            != _dependencies(path.name, path.read_bytes() if path.is_file() else None)
        }

    @staticmethod
    def _installs(campaign: Campaign) -> bool:
        return bool(_INSTALLS.search(text_of(campaign.workspace.setup or "")))

    @cached_property
    def _pythons(self) -> list[Python]:
        campaign, root = self.campaign, self.campaign.workspace.path
        folders = [*map(Path, os.get_exec_path()), Path(sys.executable).parent]
        folders += [root / each / "bin" for each in tools_in(campaign.workspace) if root]
        for agent in campaign.agents.values():
            folders += [each.parent for each in absolute_words(agent.command, campaign)]
        return list(dict.fromkeys(filter(None, map(virtual_environment, folders))))

    def _changed_of(self, noun: str) -> set[Path]:
        parts = (paths for label, paths in needed_files(self.campaign).items() if label.startswith(noun))
        listed = [path for paths in parts for path in paths]
        used = [*listed, *real_code(self.campaign, self.now, noun)]
        around = self.changed.intersection(folder for each in used for folder in each.parents)
        return _within(self.changed, used) | {each for each in around if (each / ".git").exists()}

    def _names(self, paths: Iterable[Path]) -> str:
        top = self.commit.top
        return a_few_of(sorted(str(it.relative_to(top) if it.is_relative_to(top) else it) for it in paths))


def _within(paths: Iterable[Path], places: Iterable[Path]) -> set[Path]:
    """Those of the paths that are, or lie under, one of the places."""
    real = {spelling for each in places for spelling in (each, each.resolve())}
    return {path for path in paths if path in real or not real.isdisjoint(path.parents)}


def _typed_paths(command: Command | None, campaign: Campaign) -> Iterator[Path]:
    return absolute_words(tuple(it for it in words_of(command) if "HK_CAMPAIGN_DIR" not in it), campaign)


def _dependencies(name: str, content: bytes | None) -> object:
    """What a package.json or a pyproject.toml depends on. Other files depend on nothing."""
    with suppress(ValueError, AttributeError):
        if content and name == "package.json":
            return {
                key: each for key, each in json.loads(content).items() if key.endswith("ependencies")
            } or None
        if content and name == "pyproject.toml":
            return tomllib.loads(content.decode()).get("project", {}).get("dependencies") or None
    return None
