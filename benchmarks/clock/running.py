"""Running one agent in a given clock, through the installed command."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.harness.row import COMMAND
from benchmarks.harness.running import cost_of

CLOCKS = ("real", "skip")


def trials_of(
    command: str, clock: str, folder: Path, *, llm: dict[str, Any], trials: int, jobs: int
) -> list[dict[str, Any]]:
    """The records of the trials. All must pass, and have had that clock."""
    campaign = {
        "clock": clock,
        "agent": {"command": command, "timeout": "24h"},
        "services": {"llm": {"protocol": "openai", **llm}},
        "task": {"degraded_after": "24h"},
        "controls": trials,
        "limits": {"concurrency": jobs, "duration": "5m"},
    }
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    cost_of([COMMAND, "run", "campaign.yaml", "--out", "reports"], folder)
    records = json.loads((folder / "reports/result.json").read_text())["trials"]
    if [(each["verdict"], each["clock"]) for each in records] != [("pass", clock)] * trials:
        said = {each["clock_note"] or each["reason"] for each in records}
        sys.exit(f"Not all trials passed with `clock: {clock}`: {said}")
    return records
