"""Scan small projects that have a planted bug, in a network namespace that holds only loopback."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.field.measure import obstacle
from benchmarks.scanned.cases import CASES
from benchmarks.scanned.project import HARDKNOCK, Project
from tests.support import offline


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scanned", description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--fixed", action="store_true", help="take the twin that has no bug")
    parser.add_argument("--folder", type=Path, help="where to set it up, or where it was set up before")
    parser.add_argument("--plain", action="store_true", help="run the project's own command, and no scan")
    parser.add_argument("--shell", metavar="COMMAND", help="run this in the project, and no scan")
    options = parser.parse_args()
    if "SCANNED_OFFLINE" not in os.environ:
        if reason := obstacle():
            sys.exit(reason)
        command = [*offline.PREFIX, *sys.orig_argv]
        os.execvpe(command[0], command, os.environ | {"SCANNED_OFFLINE": "1"})
    case, folder = CASES[options.case], (options.folder or Path(tempfile.mkdtemp())).resolve()
    project = Project(case, folder / "project")
    if not project.path.exists():
        project = Project.create(case, folder, fixed=options.fixed)
    command = case.command if options.plain else (HARDKNOCK, "scan", "--", *case.command)
    with project.served() as servers:
        done = project.run(*(("sh", "-c", options.shell) if options.shell else command), capture=False)
    print(f"\nIn {project.path}: exit {done.returncode}, {len(servers.refunds)} refunds.")
    print(f"The servers counted {dict(servers.requests)}.\nOne run makes {dict(case.one_run)}.")
    return done.returncode


sys.exit(main())
