"""Scan small projects that have a planted bug, in a network namespace that holds only loopback.

With no CASE, it scans every project and its fixed twin, and prints a table. With one, it shows that scan."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.field.measure import obstacle
from benchmarks.scanned.cases import CASES, Case
from benchmarks.scanned.examination import examine
from benchmarks.scanned.project import HARDKNOCK, Project
from benchmarks.scanned.walk import walk
from tests.support import offline

_IN_THE_NAMESPACE = "SCANNED_OFFLINE"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scanned", description=__doc__)
    parser.add_argument("case", nargs="?", choices=CASES)
    parser.add_argument("--folder", type=Path, help="where to set projects up; a CASE may be there already")
    parser.add_argument("--quick", action="store_true", help="print the table, from one profile of each bug")
    parser.add_argument("--fixed", action="store_true", help="take the twin of CASE, which has no bug")
    parser.add_argument("--plain", action="store_true", help="run the command of CASE, and no scan")
    parser.add_argument("--shell", metavar="COMMAND", help="run this in the project of CASE, and no scan")
    parser.add_argument(
        "--walk", action="store_true", help="scan CASE, paste its first recipe, and verify it"
    )
    options = parser.parse_args()
    if _IN_THE_NAMESPACE not in os.environ:
        if reason := obstacle():
            sys.exit(reason)
        command = [*offline.PREFIX, *sys.orig_argv]
        os.execvpe(command[0], command, os.environ | {_IN_THE_NAMESPACE: "1"})
    folder = (options.folder or Path(tempfile.mkdtemp(prefix="scanned-"))).resolve()
    if options.quick or not options.case:
        cases = [CASES[options.case]] if options.case else list(CASES.values())
        return print_table(cases, folder, quick=options.quick)
    case = CASES[options.case]
    if options.walk:
        return 0 if walk(case, folder) else 1
    command = case.command if options.plain else (HARDKNOCK, "scan", "--", *case.command)
    return show(case, folder, ("sh", "-c", options.shell) if options.shell else command, fixed=options.fixed)


def print_table(cases: Sequence[Case], folder: Path, *, quick: bool) -> int:
    print("| Project | Planted bug | Answer | Trials | Time | CPU |\n|---|---|---|---|---|---|")
    shortfalls = []
    for case in cases:
        for fixed in (False,) if quick else (False, True):
            name = f"{case.name}-fixed" if fixed else case.name
            found = examine(case, folder / name, fixed=fixed, quick=quick)
            answer = "**falls short**" if found.shortfalls else "not accused" if fixed else f"`{case.harm}`"
            cost = f"{found.trials} | {found.seconds:.0f} s | {found.cpu_seconds:.0f} s"
            print(f"| {name} | {'none' if fixed else case.bug} | {answer} | {cost} |", flush=True)
            shortfalls += [f"{name}: {each}" for each in found.shortfalls]
    print("", *shortfalls, f"The projects are in {folder}.", sep="\n")
    return 1 if shortfalls else 0


def show(case: Case, folder: Path, command: Sequence[str], *, fixed: bool) -> int:
    project = Project(case, folder / "project")
    if not project.path.exists():
        project = Project.create(case, folder, fixed=fixed)
    with project.served() as servers:
        done = project.run(*command, capture=False)
    print(f"\nIn {project.path}: exit {done.returncode}, {len(servers.refunds)} refunds.")
    print(f"The servers counted {dict(servers.requests)}.\nOne run makes {dict(case.one_run)}.")
    return done.returncode


sys.exit(main())
