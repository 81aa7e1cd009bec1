"""How much longer a stdio server takes to give its first answer through the shim than directly.

    python benchmarks/shim_start.py

An agent in a real trial starts the same `sh` server both ways, in turn. Exits 1 over the budget.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

BUDGET_MS = 50
STARTS = 40
SERVER = """while read -r line; do echo '{"jsonrpc":"2.0","id":1,"result":{}}'; done"""


def first_answer_ms(argv: list[str]) -> float:
    started = time.perf_counter()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        assert server.stdin is not None
        assert server.stdout is not None
        server.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"initialize"}\n')
        assert b"result" in server.stdout.read(4096)
        return (time.perf_counter() - started) * 1000


def act_as_agent(results: Path) -> None:
    ways = ["/bin/sh", "-c", SERVER], [os.environ["HK_TOOLS_COMMAND"]]
    results.write_text(json.dumps([[first_answer_ms(argv) for argv in ways] for _ in range(STARTS)]))


def main() -> int:
    from hardknock_chaos import run_campaign

    with tempfile.TemporaryDirectory() as folder:
        results, path = Path(folder, "times.json"), Path(folder, "campaign.yaml")
        campaign = {
            "agent": {"command": [sys.executable, str(Path(__file__).resolve()), str(results)]},
            "services": {"tools": {"stdio": SERVER}},
            "controls": 1,
        }
        path.write_text(json.dumps(campaign))
        os.environ.update(HARDKNOCK_CHAOS_HOME=f"{folder}/home", XDG_CACHE_HOME=f"{folder}/cache")
        if not (trial := run_campaign(path).trials[0]).succeeded:
            sys.exit(trial.reason)
        times = json.loads(results.read_text())
    added = [shimmed - direct for direct, shimmed in times]
    print(f"{STARTS} starts on {os.cpu_count()} cores at a load of {os.getloadavg()[0]:.1f}")
    print(f"The shim adds {median(added):.1f} ms (median; worst {max(added):.1f} ms; budget {BUDGET_MS} ms).")
    return int(median(added) > BUDGET_MS)


if __name__ == "__main__":
    if sys.argv[1:]:
        act_as_agent(Path(sys.argv[1]))
    else:
        sys.exit(main())
