"""A folder with a campaign, and with an evidence folder and a cache of its own."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.harness.row import COMMAND

PATIENCE = 120
_FILES = 30
_ASK = """curl -fsS -o answer.json -H 'content-type: application/json' -d '{"model":"m","messages":[]}' \
"$HK_LLM_URL/chat/completions" """
CAMPAIGN = {
    "workspace": "work",
    "seed": 1,
    # It tries twice, so it breaks at the second level. The `sleep` is a daemon for the harness to end.
    "agent": {"command": f"setsid sleep 600 >/dev/null 2>&1 & {_ASK} || {_ASK}"},
    "services": {"llm": {"protocol": "openai", "script": [{"say": "done"}]}},
    "task": {"checks": ["grep -q done answer.json"], "degraded_after": "10m"},
    "profiles": {
        "throttled": {"faults": [{"kind": "rate_limit", "service": "llm", "times": {"sweep": [1, 2]}}]}
    },
    "controls": 2,
    "repeats": 3,
    "limits": {"concurrency": 2},
}


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "evidence"
        self.cache = folder / "cache/hardknock-chaos"
        self.reports = folder / "out"
        (folder / "work").mkdir(parents=True)
        for number in range(_FILES):
            (folder / f"work/{number}.txt").write_text(str(number))
        (folder / "campaign.yaml").write_text(json.dumps(CAMPAIGN))

    def start(self, *options: str) -> "subprocess.Popen[bytes]":
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "HARDKNOCK_CHAOS_HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.cache.parent),
        }
        argv = [COMMAND, "run", "campaign.yaml", "--json", "--out", str(self.reports), *options]
        with (self.folder / "stdout").open("w") as stdout, (self.folder / "stderr").open("w") as stderr:
            return subprocess.Popen(argv, cwd=self.folder, env=env, stdout=stdout, stderr=stderr)

    def printed(self, stream: str) -> str:
        """By the command that was started last."""
        return (self.folder / stream).read_text()

    def result(self) -> dict[str, Any]:
        return dict(json.loads(self.printed("stdout")))

    def scratch(self) -> set[Path]:
        """The cache's worktrees and half-taken snapshots."""
        return {*self.cache.glob("dojo/*"), *self.cache.glob("snapshots.git/tmp-*")}


def survivors(folder: Path, patience: float = 30) -> list[int]:
    """The processes that name the folder in their arguments or environment, and do not end."""
    mark, deadline = os.fsencode(folder) + b"/", time.monotonic() + patience
    while True:
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (process / "environ").read_bytes() + (process / "cmdline").read_bytes():
                    found.append(int(process.name))
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.05)
