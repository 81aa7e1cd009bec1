"""Sets up a case as its user would have it: a git repository, an ignored .env, and installed packages."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.field.measure import INSTALLED, NODE_MODULES
from benchmarks.scanned.cases import Case
from benchmarks.scanned.servers import MODEL_KEY, PROVIDER_PORT, SHOP_PORT, SHOP_TOKEN, Servers

SOURCES = Path(__file__).with_name("projects")
HARDKNOCK = str(Path(sys.executable).with_name("hardknock-chaos"))
_MINI = "from minisweagent.run.mini import app\napp()\n"


@dataclass(frozen=True)
class Project:
    """A checkout at `path`. Its user's home, with the cache, is the folder `home` beside it."""

    case: Case
    path: Path

    @classmethod
    def create(cls, case: Case, folder: Path, *, fixed: bool) -> "Project":
        project = cls(case, path := folder / "project")
        shutil.copytree(SOURCES / case.name, path)
        (folder / "home").mkdir()
        if fixed:
            project.fix()
        (path / ".gitignore").write_text(".env\n.venv/\nnode_modules/\n__pycache__/\n")
        (path / ".env").write_text("".join(f"{name}={value}\n" for name, value in project._settings.items()))
        project._git("init")
        project._commit()
        project._install()
        return project

    def fix(self) -> None:
        name, old, new = self.case.fix
        before, after = (self.path / name).read_text().split(old)
        (self.path / name).write_text(before + new + after)

    def clone(self) -> "Project":
        """Commit what is there, and check it out as CI would: with its packages, and with no .env."""
        self._commit()
        clone = Project(self.case, self.path.parent / "ci" / "checkout")
        (clone.path.parent / "home").mkdir(parents=True)
        self._git("clone", ".", str(clone.path))
        clone._install()
        return clone

    @contextmanager
    def served(self) -> Iterator[Servers]:
        servers = Servers(self.case.script)
        with servers.listening(self._authority if self.case.https else None):
            yield servers

    def run(self, *command: str, capture: bool = True) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, capture_output=capture, **self._shell)

    def run_until(self, words: str, *command: str) -> str:
        """Press Ctrl-C once the command has said these words on stderr. Returns all that it said there."""
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        said = ""
        with subprocess.Popen(command, **pipes, **self._shell) as process:
            for line in process.stderr:
                said += line
                if words in line:
                    process.send_signal(signal.SIGINT)
        return said

    @property
    def _shell(self) -> dict[str, Any]:
        """How the user's shell starts a command. It has nothing of this one's but its PATH."""
        env = {"HOME": str(self.path.with_name("home")), "LANG": "C.UTF-8", "PATH": os.environ["PATH"]}
        if (venv := self.path / ".venv").exists() and not self.case.command[0].startswith(".venv"):
            env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}{os.pathsep}{env['PATH']}"}
        return {"cwd": self.path, "env": env, "stdin": subprocess.DEVNULL, "text": True}

    @property
    def _authority(self) -> Path:
        return self.path.with_name("company-ca.pem")

    @property
    def _settings(self) -> dict[str, str]:
        case = self.case
        host = f"{'https' if case.https else 'http'}://127.0.0.1"
        version = "/v1" if case.provider == "OPENAI" else ""
        settings = {
            f"{case.provider}_API_KEY": MODEL_KEY,
            f"{case.provider}_BASE_URL": f"{host}:{PROVIDER_PORT}{version}",
            "SHOP_TOKEN": SHOP_TOKEN,
        }
        if not self._is_node:  # That one has the address in its code.
            settings["SHOP_URL"] = f"{host}:{SHOP_PORT}"
        if case.https:
            settings["SSL_CERT_FILE"] = str(self._authority)
        return settings

    @property
    def _is_node(self) -> bool:
        return (self.path / "package.json").exists()

    def _install(self) -> None:
        if self._is_node:
            for package in ("ai", "@ai-sdk"):
                shutil.copytree(NODE_MODULES / package, self.path / "node_modules" / package, symlinks=True)
            return
        # An environment of its own, which borrows the pinned clients.
        venv = self.path / ".venv"
        subprocess.run([INSTALLED / "bin/python", "-m", "venv", "--without-pip", venv], check=True)
        packages = next(INSTALLED.glob("lib/*/site-packages"))
        (venv / packages.relative_to(INSTALLED) / "clients.pth").write_text(
            f"import site; site.addsitedir({str(packages)!r})\n"
        )
        (mini := venv / "bin/mini").write_text(f"#!{venv}/bin/python\n{_MINI}")
        mini.chmod(0o755)

    def _commit(self) -> None:
        self._git("add", "--all")
        self._git(
            "-c", "user.name=Developer", "-c", "user.email=developer@example.invalid", "commit", "-m", "Work"
        )

    def _git(self, *arguments: str) -> None:
        self.run("git", *arguments).check_returncode()
