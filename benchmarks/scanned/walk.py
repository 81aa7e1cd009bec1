"""From a scan to a verified fix, by what the product prints: scan, paste the first recipe, `--against`."""

import textwrap
import time
from pathlib import Path

from benchmarks.scanned.cases import Case
from benchmarks.scanned.project import HARDKNOCK, Project
from hardknock_chaos.results import RunResult


def walk(case: Case, folder: Path) -> bool:
    """Print each step and its time. Returns whether the pasted recipe was supported."""
    if not case.paste_after:
        raise SystemExit(f"{case.name} does not say where its recipe goes.")
    project, reports = Project.create(case, folder, fixed=False), folder / "reports"

    def step(command: str, *arguments: str) -> RunResult:
        started = time.monotonic()
        project.run(HARDKNOCK, command, "--out", str(reports / command), *arguments, capture=False)
        result = RunResult.model_validate_json((reports / command / "result.json").read_text())
        print(f"\n{command}: {len(result.trials)} trials in {time.monotonic() - started:.0f} s", flush=True)
        return result

    with project.served():
        recipe = step("scan", "--", *case.command).findings[0].recipe
    if recipe is None:
        raise SystemExit("The worst problem has no recipe.")
    name, marker = case.paste_after
    lines = (project.path / name).read_text().splitlines(keepends=True)
    (at,) = (at for at, line in enumerate(lines) if marker in line)
    indent = lines[at].removesuffix(lines[at].lstrip())
    lines.insert(at + 1, textwrap.indent(recipe.change.rstrip("\n") + "\n", indent))
    (project.path / name).write_text("".join(lines))
    return [each.status for each in step("run", "campaign.yaml", "--against", "HEAD").candidates] == [
        "supported"
    ]
