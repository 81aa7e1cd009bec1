"""Compiles the clock library on first use, keeps it, and tests it on this machine before each run."""

import hashlib
import math
import os
import platform
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.clock.skipper import Skipper, open_skipper
from hardknock_chaos.clock.syscalls import MACHINES
from hardknock_chaos.processes.client import Supervisor

_SOURCE = Path(__file__).with_name("native")
_LIBRARY, _SELF_TEST = "libhkclock.so", "self-test"
_OLDEST_GLIBC = (2, 34)
_FLAGS = ("-O2", "-std=gnu11", "-w", "-U_FORTIFY_SOURCE")
_LIBRARY_FLAGS = ("-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic,-z,noseparate-code")
_COMPILE_TIMEOUT, _TEST_TIMEOUT = 120.0, 20.0
_MAX_QUOTED = 300


@dataclass(frozen=True)
class CannotSkip:
    """Why this machine keeps every trial in real time, and what would change that. Both are sentences."""

    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}"


async def prepare_library(cache: Path, supervisor: Supervisor) -> Path | CannotSkip:
    """The path of a library that has just passed its test. It is kept in a folder under `cache`."""
    if unfit := _why_unfit():
        return unfit
    if {" ", ":"} & set(str(cache)):
        return CannotSkip(
            f"A library cannot be preloaded from {cache}, whose path has a space or a colon.",
            "Set XDG_CACHE_HOME to another folder.",
        )
    sources = b"".join(path.read_bytes() for path in sorted(_SOURCE.glob("*.[ch]")))
    built_for = f"{platform.machine()} {_libc()} {_FLAGS} {_LIBRARY_FLAGS}".encode()
    folder = cache / hashlib.sha256(built_for + sources).hexdigest()[:16]
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            failure = (
                None if (folder / _LIBRARY).exists() else await _compile(Path(scratch), folder, supervisor)
            )
            return failure or await _self_test(Path(scratch), folder, supervisor) or folder / _LIBRARY
    except OSError as error:
        return CannotSkip(
            f"The clock library cannot be kept in {cache}: {error.strerror}.",
            "Set XDG_CACHE_HOME to another folder.",
        )


def _libc() -> str:
    try:
        return os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (ValueError, OSError):
        return ""


def _why_unfit() -> CannotSkip | None:
    name, _, version = _libc().partition(" ")
    if sys.platform != "linux":
        found = "macOS" if sys.platform == "darwin" else sys.platform
    elif platform.machine() not in MACHINES:
        found = f"Linux on {platform.machine()}"
    elif name != "glibc":
        found = "Linux with another C library, such as musl"
    elif tuple(map(int, version.split(".")[:2])) < _OLDEST_GLIBC:
        found = f"Linux with glibc {version}"
    else:
        return None
    return CannotSkip(
        f"Time cannot be skipped on {found}.",
        "It can on x86-64 or arm64 Linux with glibc 2.34 or later, such as a Debian 12 container.",
    )


async def _compile(scratch: Path, folder: Path, supervisor: Supervisor) -> CannotSkip | None:
    fix = "Install a C compiler with its headers: `apt install gcc libc6-dev`, or `dnf install gcc`."
    if not (compiler := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)):
        return CannotSkip("Skipping time needs a C compiler once, and none is on PATH.", fix)
    (draft := scratch / "draft").mkdir()
    test = _SOURCE / "self_test.c"
    library = [*_LIBRARY_FLAGS, *(str(path) for path in sorted(_SOURCE.glob("*.c")) if path != test)]
    for name, arguments in ((_LIBRARY, library), (_SELF_TEST, [str(test)])):
        argv = [compiler, *_FLAGS, *arguments, "-o", name]
        done = await supervisor.run(argv, env=os.environ, cwd=draft, timeout=_COMPILE_TIMEOUT)
        if done.exit_code != 0:
            said = next((line for line in done.stderr.splitlines() if "error" in line), done.stderr.strip())
            return CannotSkip(f"{compiler} could not build the clock library: {said[:_MAX_QUOTED]}.", fix)
    with suppress(OSError):  # Another run may have been quicker.
        draft.rename(folder)
    return None


async def _self_test(scratch: Path, folder: Path, supervisor: Supervisor) -> CannotSkip | None:
    clock, own, problem = Clock(), supervisor.tracking(), None
    async with open_skipper(clock, folder / _LIBRARY, scratch, own) as skipper:
        with clock.skipping(), trio.move_on_after(_TEST_TIMEOUT) as scope:
            # As a system task, its waking does not count as work of the trial's.
            trio.lowlevel.spawn_system_task(_cancel_if_held_up, skipper, scope)
            argv, env = [str(folder / _SELF_TEST)], skipper.preloaded({})
            done = await own.run(argv, env=env, cwd=scratch, timeout=math.inf)
            if done.exit_code != 0:
                problem = (done.stdout + done.stderr).strip()[:_MAX_QUOTED] or "it crashed"
        if scope.cancelled_caught:
            problem = skipper.note or "it did not end in time"
        scope.cancel()
    if problem is None:
        return None
    return CannotSkip(
        f"The clock failed its self-test: {problem.rstrip('.')}.",
        "In a container, add the capability SYS_PTRACE. Elsewhere, kernel.yama.ptrace_scope must be 0 or 1, "
        f"and programs must be allowed to run from {folder.parent}.",
    )


async def _cancel_if_held_up(skipper: Skipper, scope: trio.CancelScope) -> None:
    while not (skipper.note or scope.cancel_called):
        await trio.sleep(0.05)
    scope.cancel()
