"""The time and memory that `plan` takes for a set of 100,000 rows, in each format."""

import csv
import json
from pathlib import Path

from benchmarks.harness.row import COMMAND, Row
from benchmarks.harness.running import cost_of, scratch

ROWS = 100_000
MOST_SECONDS, MOST_MB = 5, 300
QUESTION = "The parcel left the depot on Monday, and the café that ordered it has heard nothing since. " * 4


def write(path: Path) -> None:
    rows = [
        {"id": f"T-{n}", "question": f"{QUESTION}Where is {n}?", "answer": f"bay {n}"} for n in range(ROWS)
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
        elif path.suffix == ".json":
            json.dump(rows, file, indent=2)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            file.writelines("- " + "  ".join(f"{k}: {v}\n" for k, v in row.items()) for row in rows)


def measure() -> list[Row]:
    costs = {}
    for suffix in ("jsonl", "json", "csv", "yaml"):
        with scratch() as folder:
            write(folder / f"rows.{suffix}")
            task_set = {
                "file": f"rows.{suffix}",
                "prompt": "{question}",
                "checks": [{"contains": "{answer}"}],
            }
            campaign = {"agent": {"command": "true"}, "task_set": task_set}
            (folder / "campaign.yaml").write_text(json.dumps(campaign))
            costs[suffix] = cost_of([COMMAND, "plan", "campaign.yaml"], folder)
    return [
        Row(
            f"`plan` on {ROWS:,} rows of 420 bytes, .{suffix}",
            f"{cost.cpu_seconds:.1f} s of CPU, {cost.peak_mb:.0f} MB",
            "",
            None,
            f"{MOST_SECONDS} s, {MOST_MB} MB",
            cost.cpu_seconds < MOST_SECONDS and cost.peak_mb < MOST_MB,
        )
        for suffix, cost in costs.items()
    ]
