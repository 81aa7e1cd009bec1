"""Whether a run's cost grows in step with its number of conditions."""

import json

from benchmarks.harness.row import COMMAND, Row
from benchmarks.harness.running import JOBS, cost_of, scratch

FEW, MANY = 1000, 3000


def _seconds(conditions: int) -> float:
    """Each condition is a profile with one trial, which fails and so also feeds the proposals."""
    faults = ({"kind": "rate_limit", "times": 1 + number} for number in range(conditions))
    campaign = {
        "agent": {"command": 'curl -fs "$HK_LLM_URL/models"'},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "42"}]}},
        "profiles": {f"p{number}": {"faults": [fault]} for number, fault in enumerate(faults)},
        "repeats": 1,
        "limits": {"concurrency": JOBS, "trials": 2 * conditions, "duration": "1h"},
    }
    with scratch() as folder:
        (folder / "campaign.yaml").write_text(json.dumps(campaign))
        cost = cost_of([COMMAND, "run", "campaign.yaml", "--out", "reports"], folder)
        envelopes = json.loads((folder / "reports/result.json").read_text())["envelopes"]
    if (broke := sum(each["points"][0]["outcome"] == "broke" for each in envelopes)) != conditions:
        raise SystemExit(f"Only {broke} of {conditions} conditions were measured.")
    return cost.seconds


def measure() -> list[Row]:
    few, many = _seconds(FEW), _seconds(MANY)
    ratio = many / few
    return [
        Row(
            f"{MANY:,} conditions, whole command",
            f"{many:.1f} s",
            f"{FEW:,} conditions: {few:.1f} s",
            ratio,
            "3.45x",
            ratio <= 1.15 * MANY / FEW,
        )
    ]
