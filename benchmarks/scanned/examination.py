"""Scans a project, and holds the scan to what it promises."""

import re
import resource
import sqlite3
import subprocess
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.scanned.cases import Case
from benchmarks.scanned.project import HARDKNOCK, Project
from benchmarks.scanned.servers import MODEL_KEY, SHOP_TOKEN
from hardknock_chaos.analysis.problems import problems, under_faults
from hardknock_chaos.results import RunResult

_RUNNING = "trials planned"


@dataclass
class Examination:
    """One scan, and each way in which it fell short."""

    case: Case
    fixed: bool
    trials: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    shortfalls: list[str] = field(default_factory=list)


def examine(case: Case, folder: Path, *, fixed: bool = False, quick: bool = False) -> Examination:
    """With `quick`, only the profile that shows the bug is run, and the bug is fixed in the fresh clone."""
    found, project = Examination(case, fixed), Project.create(case, folder, fixed=fixed)
    scan = (HARDKNOCK, "scan", "--json", "--", *case.command)
    rerun = (HARDKNOCK, "run", "campaign.yaml", "--json", "--only", case.profile)
    started, cpu = time.monotonic(), _cpu_seconds()
    with project.served() as servers:
        done = _scan_in_part(project, scan, rerun) if quick else project.run(*scan)
    found.seconds, found.cpu_seconds = time.monotonic() - started, _cpu_seconds() - cpu
    (folder / "scan.log").write_text(done.stderr + done.stdout)
    found.shortfalls += _of_the_answer(case, done, fixed=fixed)
    if servers.requests != case.one_run:
        found.shortfalls.append(f"the servers counted {dict(servers.requests)}, not {dict(case.one_run)}")
    if not done.returncode:
        found.trials = len(RunResult.model_validate_json(done.stdout).trials)
        clone = project.clone()
        if quick:
            clone.fix()
        in_a_clone = _of_the_answer(case, clone.run(*rerun), fixed=fixed or quick)
        found.shortfalls += [f"in a clone, {each}" for each in in_a_clone]
    leaks = set(files_with_a_key(folder)) - {project.path / ".env"}
    found.shortfalls += [f"{file} holds a key" for file in leaks]
    return found


def _scan_in_part(
    project: Project, scan: Sequence[str], rerun: Sequence[str]
) -> subprocess.CompletedProcess[str]:
    """Stop the scan once it has written its campaign, and run the least of it that shows the bug.

    That is one control, no reflexes, and the second step or the last level of a sweep."""
    if _RUNNING not in (said := project.run_until(_RUNNING, *scan)):
        return subprocess.CompletedProcess(scan, 1, "", said)
    file = project.path / "campaign.yaml"
    text = (
        file.read_text().replace("verify_reflexes: true", "controls: 1").replace("sweep: each", "sweep: [2]")
    )
    file.write_text(re.sub(r"sweep: \[[^]]*, ", "sweep: [", text))
    return project.run(*rerun)


def _of_the_answer(case: Case, done: subprocess.CompletedProcess[str], *, fixed: bool) -> Iterator[str]:
    if done.returncode:
        yield f"it exited with {done.returncode}: {done.stderr[-1500:]}"
        return
    result = RunResult.model_validate_json(done.stdout)
    if {each.verdict for each in result.trials if each.purpose == "control"} != {"pass"}:
        yield "the controls did not all pass"
    if not any(each.profile == case.profile and each.faults_fired for each in under_faults(result)):
        yield f"no fault of {case.profile} fired"
    harms = {
        each.harm for each in problems(result) for trial in each.examples if trial.profile == case.profile
    }
    if fixed and harms:
        yield f"the fixed twin is accused under {case.profile}: {', '.join(sorted(harms))}"
    if not fixed and case.harm not in harms:
        yield f"{case.profile} shows no {case.harm}, but {', '.join(sorted(harms)) or 'nothing'}"


def files_with_a_key(folder: Path) -> list[Path]:
    files = (each for each in folder.rglob("*") if each.is_file() and not each.is_symlink())
    keys = (MODEL_KEY.encode(), SHOP_TOKEN.encode())
    return [file for file in files if any(key in part for part in _contents(file) for key in keys)]


def _contents(file: Path) -> Iterator[bytes]:
    """A file's bytes, and what is compressed in it: a loose object of git, or the evidence's artifacts."""
    yield (whole := file.read_bytes())
    parts = [whole]
    if file.suffix == ".db":
        with closing(sqlite3.connect(file)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = (row for (name,) in tables for row in database.execute(f"SELECT * FROM {name}"))
            parts = [value for row in rows for value in row if isinstance(value, bytes)]
    for part in parts:
        with suppress(zlib.error):
            yield zlib.decompress(part)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
