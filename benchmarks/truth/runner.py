"""What runs the campaigns of one case, in simulation or with real processes."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from shutil import copy

from benchmarks.truth import oracle
from benchmarks.truth.grammar import SET_FILE, Setup, campaign_of, kind_of, rows_of
from hardknock_chaos.results import RunResult


@dataclass(frozen=True)
class Ran:
    setup: Setup
    result: RunResult
    hits: dict[str, Counter[int]]
    """By trial and step, how often a fault hit."""

    def passing(self, name: str) -> oracle.Weights:
        """The tasks of a set that the claims about this agent are about."""
        agent, known = self.setup.agents[name], {}
        for trial in self.result.trials if self.setup.tasks else ():
            is_control = trial.agent == name and trial.purpose == "control"
            # Where the agent hides its failures, a control with no verdict has failed.
            if is_control and (trial.judged or agent.on(kind_of(trial.task)).hides):
                known[trial.task] = known.get(trial.task, False) or trial.succeeded
        return oracle.passing(agent, self.setup.tasks, known)


class Runner(ABC):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.baseline = folder / "baseline.json"
        self.trials = 0
        for name in ("agent.py", "store.py"):
            copy(Path(__file__).with_name(name), folder)

    @abstractmethod
    def run(self, setup: Setup, *, against_baseline: bool = False) -> Ran:
        """As `hardknock-chaos run`."""

    @abstractmethod
    def record(self, setup: Setup) -> object:
        """As `hardknock-chaos baseline`, which writes `baseline` if it has a sound answer."""

    def write(self, setup: Setup, api_url: str) -> Path:
        file = self.folder / "campaign.yaml"
        file.write_text(json.dumps(campaign_of(setup, api_url), indent=1))
        if setup.tasks:
            (self.folder / SET_FILE).write_text("".join(f"{json.dumps(row)}\n" for row in rows_of(setup)))
        return file
