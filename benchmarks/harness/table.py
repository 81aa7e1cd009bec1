"""Measures rows in a network namespace with only loopback, and prints them as a Markdown table."""

import os
import platform
import socket
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

import psutil

from benchmarks.harness.row import PEERS, Row
from hardknock_chaos import __version__
from tests.support import offline


def machine() -> str:
    described = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in described if line.startswith("model name"))
    memory = psutil.virtual_memory().total / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {next(models, platform.machine())}, {memory:.0f} GiB, Linux"


def versions() -> str:
    git = subprocess.check_output(["git", "--version"], text=True).replace(" version", "").strip()
    peers = [
        f"{found.name} {found.version}"
        for folder in sorted(PEERS.glob("*/lib/*/site-packages"))
        for found in distributions(name=folder.parents[2].name, path=[str(folder)])
    ]
    return ", ".join([f"hardknock-chaos {__version__}", f"Python {platform.python_version()}", git, *peers])


def line(row: Row) -> str:
    ratio = "" if row.ratio is None else f"{row.ratio:.2f}x"
    cells = (row.work, row.ours, row.beside, ratio, row.target, "yes" if row.reached else "**no**")
    return f"| {' | '.join(cells)} |"


def print_table(package: str, rows: Sequence[str], names: Sequence[str]) -> int:
    """Measure the rows named, or else all, which are modules of `package`. Returns the exit code."""
    if unknown := set(names) - set(rows):
        sys.exit(f"There is no row '{min(unknown)}'. The rows are {', '.join(rows)}.")
    if len(socket.if_nameindex()) > 1:
        if obstacle := offline.obstacle():
            sys.exit(f"The benchmarks need a Linux network namespace, but {obstacle}.")
        os.execvp(offline.PREFIX[0], [*offline.PREFIX, sys.executable, "-m", package, *names])
    print(f"{machine()}; load {os.getloadavg()[0]:.1f} at the start. {versions()}.\n")
    print("| Work | Ours | Beside | Ratio | Target | Reached |\n|---|---|---|---|---|---|", flush=True)
    missed = False
    for name in names or rows:
        for row in import_module(f"{package}.{name}").measure():
            print(line(row), flush=True)
            missed |= not row.reached
    return int(missed)
