"""The user's Python environments, and the layers over them that give each worktree its own installs."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

_PRINT_PATHS = (
    "import json, site, sys, sysconfig; "
    "print(json.dumps([sys.executable, sys.prefix, sysconfig.get_path('scripts'), site.getsitepackages()]))"
)
_POINTERS = ("*.pth", "*.egg-link", "__editable__*.py")
_RUNS_PYTHON = re.compile(rb"""#!(?:/bin/sh\n'''exec' ["']?| ?)(/[^\n"']*?)/python[\d.]*["'\s]""")


@dataclass(frozen=True)
class Python:
    """One of the user's Python environments. Every method blocks."""

    folder: Path
    """Its entry on PATH."""
    executable: Path
    scripts: Path
    sites: tuple[Path, ...]
    prefix: Path | None = None
    """Set only for a virtual environment."""

    def pointers(self) -> dict[Path, bytes]:
        """The files by which editable installs name their code."""
        files = (file for site in self.sites for pattern in _POINTERS for file in site.glob(pattern))
        return {file: file.read_bytes() for file in files if file.is_file()}

    def editable_paths(self) -> Iterator[tuple[Path, Path]]:
        """Each file that names code outside the environment, with the path that it names."""
        for file, content in self.pointers().items():
            text = os.fsdecode(content) if file.suffix == ".pth" else ""
            yield from ((file, Path(line)) for line in text.splitlines() if line.startswith("/"))
            for name in re.findall(r"^import (\w*editable\w*|_\w+)", text, re.MULTILINE):
                with suppress(OSError):
                    source = os.fsdecode((module := file.with_name(f"{name}.py")).read_bytes())
                    yield from (
                        (module, Path(path)) for path in re.findall(r"""['"](/[^'"\n]+)['"]""", source)
                    )

    def copies_from(self, root: Path) -> set[str]:
        """The files, relative to site-packages, that an install which is not editable copied from `root`."""
        copies = set()
        for file in (file for site in self.sites for file in site.glob("*.dist-info/direct_url.json")):
            with suppress(OSError, ValueError, KeyError):
                origin = json.loads(file.read_bytes())
                source = Path(unquote(urlsplit(origin["url"]).path)).resolve()
                if not origin["dir_info"].get("editable") and source.is_relative_to(root):
                    copies |= {row.split(",")[0] for row in file.with_name("RECORD").read_text().splitlines()}
        return copies

    def write_layer(self, layer: Path, hook: str) -> None:
        """Write a virtual environment that sees this one's packages, holds new ones, and runs `hook`."""
        (programs := layer / "bin").mkdir(parents=True)
        base = self.executable.resolve()
        settings = os.fsencode(f"home = {base.parent}\ninclude-system-site-packages = true\n")
        if self.prefix:
            settings = (self.prefix / "pyvenv.cfg").read_bytes()
        (layer / "pyvenv.cfg").write_bytes(settings)
        version = next(
            part for site in self.sites for part in site.parts[::-1] if part.startswith("python3.")
        )
        for name in ("python", "python3", version):
            (programs / name).symlink_to(base)
        for name, script in self._console_scripts.items():
            write_wrapper(programs / name, [programs / "python", script])
        (packages := layer / "lib" / version / "site-packages").mkdir(parents=True)
        (packages / "_hardknock_hook.py").write_text(hook, encoding="utf-8")
        lines = [f"import site; site.addsitedir({str(site)!a})" for site in self.sites]
        lines.append("import _hardknock_hook; _hardknock_hook.REDIRECTOR.apply()")
        # Last by name, so that what is installed in the layer comes first.
        (packages / "zz_hardknock.pth").write_text("\n".join(lines) + "\n")

    def complete_layer(self, layer: Path) -> None:
        """Give a layer the rest of this environment's bin folder, so that it can take its place."""
        prefix = self.folder.parent
        for file in self.folder.iterdir():
            if os.path.lexists(own := layer / "bin" / file.name) or not file.is_file():
                continue
            if file.name.startswith("activate"):
                names = b"|".join(re.escape(os.fsencode(each)) for each in (prefix, prefix.resolve()))
                own.write_bytes(os.fsencode(layer).join(re.split(names, file.read_bytes())))
            elif file.resolve() == self.executable.resolve():
                own.symlink_to(file.resolve())
            elif os.access(file, os.X_OK):
                write_wrapper(own, [file])

    @cached_property
    def _console_scripts(self) -> dict[str, Path]:
        found = {}
        homes = {os.path.realpath(each) for each in (self.folder, self.executable.parent)}
        for script in (file for folder in {self.folder, self.scripts} for file in folder.glob("*")):
            with suppress(OSError):
                if script.is_file() and not re.fullmatch(r"python[\d.]*", script.name):
                    with script.open("rb") as content:
                        named = _RUNS_PYTHON.match(content.read(1024))
                    if named and os.path.realpath(os.fsdecode(named[1])) in homes:
                        found[script.name] = script
        return found


def write_wrapper(file: Path, command: list[Path]) -> None:
    file.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'))
    file.chmod(0o755)


def virtual_environment(programs: Path) -> Python | None:
    """The virtual environment whose bin folder this is, if any."""
    prefix = programs.parent
    if programs.name != "bin" or not os.path.isfile(prefix / "pyvenv.cfg"):  # noqa: PTH113 - it may be unreadable
        return None
    sites = tuple(prefix.glob("lib/python3.*/site-packages"))
    return Python(programs, programs / "python", programs, sites, prefix) if sites else None


def first_on(path: str) -> Python | None:
    """The first python3 on this PATH, unless it is in a virtual environment.

    The program is run, since a version manager may hide where it is installed."""
    program = shutil.which("python3", path=path)
    if program is None or virtual_environment(folder := Path(program).parent):
        return None
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        printed = subprocess.run(
            [program, "-I", "-c", _PRINT_PATHS], capture_output=True, check=True, timeout=60
        )
        executable, prefix, scripts, sites = json.loads(printed.stdout)
        virtual = Path(prefix) if Path(prefix, "pyvenv.cfg").exists() else None
        if "/python3." in "".join(sites):
            return Python(folder, Path(executable), Path(scripts), tuple(map(Path, sites)), virtual)
    return None
