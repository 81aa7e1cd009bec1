"""The campaign that a scan builds up, from a survey of the project to the file that it leaves."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from hardknock_chaos.campaign.loading.loader import load_text
from hardknock_chaos.campaign.mcp_config import servers_in
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.env_files import read_env_file
from hardknock_chaos.errors import UsageError
from hardknock_chaos.results.base import ClockKind
from hardknock_chaos.scan import addresses, variables
from hardknock_chaos.scan.campaign_text import campaign_text
from hardknock_chaos.scan.command import command_line, without_keys
from hardknock_chaos.scan.project import UserProject

_IS_ONLY_READ = re.compile(r"CREDENTIALS|CERT|KEY")


@dataclass(frozen=True)
class DraftService:
    """A service of the draft, and how it was found."""

    keys: dict[str, Any]
    """A server of an MCP file has none."""
    found_by: str


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A campaign of one agent and one task. Until it has a `cassette`, its services are live."""

    file: Path
    project: UserProject
    command: str
    check: str | None
    env_file: Path | None
    mcp_files: Sequence[Path]
    tools: Sequence[Path]
    copies: Sequence[Path]
    """Ignored paths of which each worktree gets a copy."""
    shared: dict[str, Path]
    """By variable, an ignored file of credentials, which is read where it lies."""
    pass_env: Sequence[str]
    services: dict[str, DraftService]
    cassette: Path | None = None
    clock: ClockKind = "real"
    experiment: dict[str, Any] = field(default_factory=dict)
    """The keys that `design` adds."""

    def with_only(self, names: Collection[str]) -> Self:
        """The files of MCP servers go or stay together, since a server's name depends on the others."""
        services = {name: each for name, each in self.services.items() if name in names}
        has_a_server = any(not each.keys for each in services.values())
        return replace(self, services=services, mcp_files=self.mcp_files if has_a_server else ())

    def load(self) -> Campaign:
        return load_text(self.text(), self.file)

    def text(self) -> str:
        replay = (
            {"replay": "strict", "cassette": self._path(self.cassette)}
            if self.cassette
            else {"replay": "all"}
        )
        like_control = [{"like_control": True}] if self.cassette else []
        experiment = dict(self.experiment)
        return campaign_text(
            {
                "workspace": self._workspace(),
                "clock": self.clock,
                "agent": self._agent() | experiment.pop("agent", {}),
                "services": {name: each.keys | replay for name, each in self.services.items()},
                "task": {"checks": [*like_control, *([self.check] if self.check else [])]},
                **experiment,
            },
            os.path.relpath(self.file, self.project.cwd),
        )

    def _workspace(self) -> dict[str, Any]:
        root, cwd = self.project.root, self.project.cwd
        return _without_blanks(
            path=self._path(root),
            cwd=None if cwd == root else str(cwd.relative_to(root)),
            tools=[str(each.relative_to(root)) for each in self.tools],
            setup=" && ".join(map(self._copying, self.copies)),
            keep=[str(each.relative_to(root)) for each in self.copies],
        )

    def _copying(self, path: Path) -> str:
        target = Path(os.path.relpath(path, self.project.cwd))
        making = f"mkdir -p {shlex.quote(str(target.parent))} && " if len(target.parts) > 1 else ""
        return f'{making}cp -RL "$HK_CAMPAIGN_DIR"/{shlex.quote(self._path(path))} {shlex.quote(str(target))}'

    def _agent(self) -> dict[str, Any]:
        files = list(map(self._path, self.mcp_files))
        return _without_blanks(
            command=self.command,
            env_file=self.env_file and self._path(self.env_file),
            pass_env=list(self.pass_env),
            env={name: f"${{HK_CAMPAIGN_DIR}}/{self._path(path)}" for name, path in self.shared.items()},
            mcp_config=files[0] if len(files) == 1 else files,
        )

    def _path(self, path: Path) -> str:
        return os.path.relpath(path, self.file.parent)


def survey(
    argv: Sequence[str], file: Path, check: str | None, copies: Sequence[str], note: Callable[[str], None]
) -> Draft:
    """The draft for the recorded run, with every variable and every service that the agent may use."""
    project = UserProject.around(Path.cwd().resolve())
    env_file = project.env_file(argv)
    names = variables.offered(os.environ)
    values = (read_env_file(env_file) if env_file else {}) | {name: os.environ[name] for name in names}
    copied = [_to_copy(project, each) for each in copies]
    shared = _shared_files(project, values, copied)
    draft = Draft(
        file=file,
        project=project,
        command=command_line(argv, values, project.root, project.cwd),
        check=check and without_keys(check),
        env_file=env_file,
        tools=project.tools(),
        copies=copied,
        shared=shared,
        pass_env=[name for name in names if name not in shared],
        mcp_files=[each for each in project.mcp_files(argv) if _lists_servers(each, note)],
        services={},
    )
    for name, service in draft.load().services.items():
        if service.configured:
            draft.services[name] = DraftService({}, os.path.relpath(service.configured.file.path))
    for found in addresses.in_variables(values):
        draft.services[addresses.unused_name(found.name, draft.services)] = DraftService(
            found.keys, found.variable
        )
    return draft


def _to_copy(project: UserProject, text: str) -> Path:
    if (path := project.ignored(text)) is None:
        raise UsageError(
            f"--copy names {text}, which is not a path of this project that git ignores",
            "Trials have every other file already, so leave it out or check its spelling.",
        )
    return path


def _shared_files(project: UserProject, values: dict[str, str], copies: Sequence[Path]) -> dict[str, Path]:
    """Any other ignored file could be written to, and no trial may change the user's own."""
    shared = {}
    for name, value in values.items():
        path = project.ignored(value) if "/" in value or "." in value else None
        if path is None or any(path.is_relative_to(each) for each in copies):
            continue
        if _IS_ONLY_READ.search(name):
            shared[name] = path
        elif str(project.root) in value:
            inner = shlex.quote(os.path.relpath(path, project.cwd))
            raise UsageError(
                f"the variable {name} names {inner}, which git ignores, so a trial would not have it",
                f"To give each trial a copy, add `--copy {inner}` before the `--`. Or unset {name}.",
            )
    return shared


def _lists_servers(file: Path, note: Callable[[str], None]) -> bool:
    """A file may be an editor's and not the agent's, so one that cannot be read does not stop the scan."""
    try:
        return bool(servers_in(file))
    except UsageError as error:
        if "mcp" in file.name.lower():
            note(f"{os.path.relpath(file)} was left as it is, so no fault reached its servers: {error.cause}")
        return False


def _without_blanks(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}
