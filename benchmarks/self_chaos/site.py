"""A project with a campaign, and with an evidence folder and a cache of its own."""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_FILES = 30
_ASK = """curl -fsS -o answer.json -H 'content-type: application/json' -d '{"model":"m","messages":[]}' \
"$HK_LLM_URL/chat/completions" """


@dataclass(frozen=True)
class Kind:
    """A kind of run: `sweep`, `record`, `gate` or `baseline`, on a clock."""

    job: str
    clock: str = "real"

    def __str__(self) -> str:
        return f"{self.job}-{self.clock}"


KINDS = (
    *(Kind(job, clock) for clock in ("real", "skip") for job in ("record", "gate", "sweep")),
    Kind("baseline"),
)


@dataclass(frozen=True)
class Given:
    """What all sites share."""

    model: str
    """The address of the model to record."""
    baseline: str
    """The text of the baseline that a gate reads, and that `baseline` replaces."""


def campaign_for(kind: Kind, model: str) -> dict[str, Any]:
    # It tries twice, so it breaks at the second level. At the gate it tries once, which is a regression.
    pause = 20 if kind.clock == "skip" else 0
    work = _ASK if kind.job == "gate" else f"{_ASK} || {{ sleep {pause}; {_ASK}; }}"
    recorded = {"url": model, "replay": "all", "cassette": "cassettes/llm.json"}
    times = 1 if kind.job in ("gate", "baseline") else {"sweep": [1, 2]}
    return {
        "workspace": ".",
        "clock": kind.clock,
        # The first `sleep` is a daemon for the harness to end.
        "agent": {"command": f"setsid sleep 600 >/dev/null 2>&1 & {work}"},
        "services": {
            "llm": {
                "protocol": "openai",
                **(recorded if kind.job == "record" else {"script": [{"say": "done"}]}),
            }
        },
        "task": {"checks": ["grep -q done answer.json"], "degraded_after": "10m"},
        "profiles": {"throttled": {"faults": [{"kind": "rate_limit", "service": "llm", "times": times}]}},
        "controls": 2,
        "repeats": 3,
        "limits": {"concurrency": 2},
    }


class Site:
    """The cassette and the baseline lie in the workspace, where users keep them."""

    def __init__(self, folder: Path, kind: Kind, given: Given) -> None:
        self.folder, self.kind = folder, kind
        self.home = folder / "evidence"
        self.cache = folder / "cache/hardknock-chaos"
        self.reports = folder / "out"
        self.project = folder / "project"
        self.cassette = self.project / "cassettes/llm.json"
        self.baseline = self.project / "nightly.baseline.json"
        self.project.mkdir(parents=True)
        for number in range(_FILES):
            (self.project / f"{number}.txt").write_text(str(number))
        (self.project / "campaign.yaml").write_text(json.dumps(campaign_for(kind, given.model)))
        if kind.job in ("gate", "baseline") and given.baseline:
            self.baseline.write_text(given.baseline)
        self.files_at_first = self.files()

    def arguments(self, *, again: bool) -> list[str]:
        """`baseline` has no resume, and starts afresh."""
        common = ["campaign.yaml", "--json", "--seed", "1"]
        if self.kind.job == "baseline":
            return ["baseline", *common, "--file", self.baseline.name, "--trials", "5"]
        gate = ["--baseline", self.baseline.name] if self.kind.job == "gate" else []
        return ["run", *common, "--out", str(self.reports), *gate, *(["--resume"] if again else [])]

    def environment(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "HARDKNOCK_CHAOS_HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.cache.parent),
        }

    def printed(self, stream: str) -> str:
        """By the command that was started last."""
        return (self.folder / stream).read_text()

    def files(self) -> dict[str, bytes]:
        """The project's, hidden ones included."""
        found = (path for path in self.project.rglob("*") if path.is_file())
        return {str(path.relative_to(self.project)): path.read_bytes() for path in found}

    def scratch(self) -> set[Path]:
        """The cache's worktrees and half-taken snapshots, and drafts of reports."""
        return {*self.cache.glob("dojo/*"), *self.cache.glob("snapshots.git/tmp-*"), *self.reports.glob(".*")}


def survivors(folder: Path, patience: float = 30) -> list[int]:
    """The processes that name the folder in their arguments or environment, and do not end."""
    mark, deadline = os.fsencode(folder) + b"/", time.monotonic() + patience
    while True:
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
            with suppress(OSError):
                if any(mark in Path(f"/proc/{pid}/{part}").read_bytes() for part in ("environ", "cmdline")):
                    found.append(int(pid))
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.1)
