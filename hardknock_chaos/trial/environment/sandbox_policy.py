"""Decides what the sandboxes of a run hide, and tests that this machine can make them."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import trio

from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.sources.suites.suite import SUITE_SCRIPTS
from hardknock_chaos.dojo.redirection.redirection import Checkout
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.gateway.transports import program_shim, stdio_shim
from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.processes.sandbox.bubblewrap import OWN_SCRIPTS, open_sandbox
from hardknock_chaos.processes.sandbox.tools import Tools
from hardknock_chaos.processes.sandbox.view import ROOT, View, private_places, real, repositories_around

_OR_ELSE = "Or remove `isolation: sandbox`, and run the agent with your own rights."


class SandboxPolicy:
    """The paths that every sandbox of a run masks or shows."""

    def __init__(
        self, campaign: Campaign, withheld: Iterable[Path], checkout: Checkout | None = None
    ) -> None:
        """The `withheld` paths stay masked, even inside a folder that a sandbox shows."""
        if not (program := shutil.which("bwrap")):
            raise UsageError(
                f"{campaign.file}: `isolation: sandbox` needs bubblewrap, and bwrap is not on PATH",
                f"Install it (Linux only): `apt install bubblewrap`. {_OR_ELSE}",
            )
        self.program = os.path.realpath(program)
        self._file = campaign.file
        folders = [real(folder) for folder in (campaign.folder, campaign.workspace.path) if folder]
        if ROOT in folders:
            raise UsageError(
                f"{campaign.file}: a sandbox cannot mask /",
                "Move the campaign and the workspace to a folder.",
            )
        around = [path for folder in folders for path in repositories_around(folder) if path != ROOT]
        graders = [path for task in campaign.tasks.values() for path in files_of(task, campaign)]
        self._cache = cache_root()
        self._masked = [*private_places(), *folders, *around, self._cache, campaign.file, *graders, *withheld]
        self._tools = Tools(self._masked, campaign.workspace.path)
        self._generated = checkout.generated_modules if checkout else []
        # Python drops an editable install whose folder is missing, before that can be redirected.
        editable = [path for path in checkout.editable_paths if path.is_dir()] if checkout else []
        self._passable = [campaign.folder, *editable]

    def mounts(
        self, path: Sequence[Path] = (), readable: Sequence[Path] = (), writable: Sequence[Path] = ()
    ) -> list[str]:
        """Bubblewrap's arguments for one sandbox, in which the programs on `path` must run. Blocks."""
        # An agent can write in the cache, so no link there may decide what is shown.
        trusted = [
            folder
            for folder in path
            if folder.is_absolute()
            and not any(self._cache in each.parents for each in (folder, real(folder)))
        ]
        tools = {need for place in (Path(sys.executable), *trusted) for need in self._tools.needed_by(place)}
        scripts = [*OWN_SCRIPTS, Path(program_shim.__file__), Path(stdio_shim.__file__), SUITE_SCRIPTS]
        return View(
            [*tools, *self._generated], self._masked, [*scripts, *readable], writable, self._passable
        ).mounts()

    async def prove(self, supervisor: Supervisor) -> None:
        """Open one sandbox, and raise an error with the fix if that fails."""
        mounts = await trio.to_thread.run_sync(self.mounts)
        try:
            async with open_sandbox(supervisor, self.program, mounts, (), lambda _: None):
                pass
        except HarnessError as error:
            raise UsageError(
                f"{self._file}: `isolation: sandbox` cannot be had on this machine. {error.cause}",
                "It needs bubblewrap 0.8+ and user namespaces: see `sysctl user.max_user_namespaces`, "
                f"`kernel.apparmor_restrict_unprivileged_userns` on Ubuntu, "
                f"and a container's seccomp profile. {_OR_ELSE}",
            ) from error
