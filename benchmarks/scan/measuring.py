"""Times the installed `scan` on a project that has a planted duplicate."""

import resource
import sys
import tempfile
from pathlib import Path
from time import monotonic

from benchmarks.field.measure import obstacle
from benchmarks.harness.row import Row
from benchmarks.scanned.cases import Case
from benchmarks.scanned.project import HARDKNOCK, Project
from hardknock_chaos.analysis.survival import steps_covered
from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.reports.wording.scan import covered
from hardknock_chaos.results import RunResult


def scanned(case: Case, target: float) -> Row:
    """A scan counts only if it ran to its end, found the bug and reached the servers in one run alone."""
    if reason := obstacle():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as folder:
        project = Project.create(case, Path(folder), fixed=False)
        agent = project.path / "agent.py"
        agent.write_text(agent.read_text().replace("range(10)", f"range({len(case.script)})"))
        with project.served():
            began = monotonic()
            project.run(*case.command).check_returncode()
            own_run = monotonic() - began
        (project.path / "ticket.txt").unlink()
        with project.served() as servers:
            began, cpu_before = monotonic(), _cpu()
            done = project.run(HARDKNOCK, "scan", "--json", "--", *case.command)
            beyond, cpu = monotonic() - began - own_run, _cpu() - cpu_before
    if done.returncode:
        sys.exit(f"The scan exited {done.returncode}.\n{done.stderr[-2000:]}\n{done.stdout[-2000:]}")
    result = RunResult.model_validate_json(done.stdout)
    if servers.requests != case.one_run:
        sys.exit(f"The servers counted {dict(servers.requests)}, and one run makes {dict(case.one_run)}.")
    if not any("duplicate_effect" in trial.findings for trial in result.trials):
        sys.exit(f"The scan did not find that {case.bug}.")
    models = case.one_run["model"]
    tested = sum(bool(reflex.comparisons) for reflex in result.reflexes)
    return Row(
        f"{models} model calls and {case.one_run.total() - models} tool calls",
        f"{rough_duration(beyond)} beyond its own {rough_duration(own_run)}",
        f"{len(result.trials)} trials, {cpu:.0f} s of CPU, {tested} of {len(result.reflexes)} reflexes "
        f"tested. {covered(steps_covered(result))}",
        None,
        rough_duration(target),
        beyond <= target,
    )


def _cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
