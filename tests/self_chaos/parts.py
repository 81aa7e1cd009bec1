"""Hostile surroundings for the installed command, and what is asked of it in all of them."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from benchmarks.self_chaos.killing import ANNOUNCED
from benchmarks.self_chaos.site import survivors
from tests.support.lab import COMMAND

# Root reads and writes anything. In a namespace of its own it is an ordinary user who owns the same files.
AS_A_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.getuid() == 0 else []


def require(prefix):
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"needs a user namespace: {error}")


def run(lab, *options, prefix=(), env=None):
    """Runs campaign.yaml. However that ends, there is no traceback, and no process or worktree is left."""
    cache = lab.folder / "cache"
    done = subprocess.run(
        [*prefix, COMMAND, "run", "campaign.yaml", "--json", *options],
        cwd=lab.folder,
        env={**os.environ, "XDG_CACHE_HOME": str(cache), **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr and "is a bug" not in done.stderr, done.stderr
    assert not survivors(lab.folder) and not list(cache.glob("*/dojo/*"))
    return done


def assert_refused(done, cause, fix, exit_code=4):
    assert done.returncode == exit_code, done.stderr
    error = json.loads(done.stdout)["error"]
    assert cause in error["cause"] and fix in error["fix"] and error["cause"] in done.stderr, error


def result_of(done, exit_code=0):
    assert done.returncode == exit_code, done.stderr
    return json.loads(done.stdout)


def announced(done):
    return set(ANNOUNCED.findall(done.stderr))


def shell(line):
    """A prefix that runs the command as "$@" of this line."""
    return ["sh", "-c", line, "sh"]


class Disk:
    """A small tmpfs at `path`, which only commands behind `prefix` see."""

    def __init__(self, path, holder):
        self.path = path
        enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials"]
        self.prefix = [*enter, "env", "-C", path.parent]
        self.from_outside = Path(f"/proc/{holder}/root{path}")

    def fill(self, but=0):
        with contextlib.suppress(OSError), (self.from_outside / "ballast").open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(65536))
        os.truncate(self.from_outside / "ballast", (self.from_outside / "ballast").stat().st_size - but)

    def free(self):
        (self.from_outside / "ballast").unlink()


@contextlib.contextmanager
def small_disk(lab):
    (path := lab.folder / "disk").mkdir()
    namespace = ["unshare", "--map-root-user", "--mount"]
    require(namespace)
    argv = [*namespace, "sh", "-c", "mount -t tmpfs -o size=8m disk disk && echo mounted && read end"]
    with subprocess.Popen(argv, cwd=lab.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Disk(path, holder.pid)
