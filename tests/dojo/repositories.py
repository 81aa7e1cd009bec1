"""Real repositories for the dojo's tests, and ways to look at them."""

import os
import subprocess

from hardknock_chaos.dojo.worktrees.pool import open_dojo
from hardknock_chaos.dojo.worktrees.worktree import Layout

AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}
ODD_NAMES = ["new\nline", os.fsdecode(b"caf\xe9"), "-rf", "*[a]?", ":(top)x", 'q"\\ ', "é/$HOME"]


def sh(folder, script, stdin=b"", **variables):
    """Run a script with no home and no git settings, as an agent is run."""
    environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment | variables, input=stdin, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return os.fsdecode(done.stdout).strip()


def as_user(folder, script):
    return sh(folder, script, **AUTHOR)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def make_repository(folder, files):
    as_user(write(folder, files), "git init -qb main; git add -A; git commit -qm first")
    return folder


def contents(folder):
    """Each file's text, marked if it is a link or executable. The folder's own .git is left out."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        if name.split("/")[0] == ".git":
            continue
        if path.is_symlink():
            found[name] = f"-> {path.readlink()}"
        elif path.is_fifo() or not os.access(path, os.R_OK):
            found[name] = None
        elif not path.is_dir():
            found[name] = ("+x " if path.stat().st_mode & 0o100 else "") + os.fsdecode(path.read_bytes())
    return found


def fingerprint(folder):
    """It changes with any write under the folder, even of a lock file that is gone again."""
    return {
        path: (path.lstat().st_ctime_ns, path.read_bytes() if path.is_file() else None)
        for path in (folder, *folder.rglob("*"))
    }


async def files_in(snapshot):
    async with open_dojo(snapshot) as dojo, dojo.slot(Layout()) as slot:
        assert sh(slot.worktree, "git status --porcelain") == ""
        return contents(slot.worktree)
