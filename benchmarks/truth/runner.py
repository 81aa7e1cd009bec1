"""What runs the campaigns of one case, in simulation or with real processes."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from shutil import copy

from benchmarks.truth.grammar import Setup, campaign_of
from hardknock_chaos.results import RunResult


@dataclass(frozen=True)
class Ran:
    setup: Setup
    result: RunResult
    hits: dict[str, Counter[int]]
    """By trial and step, how often a fault hit."""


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
    def record(self, setup: Setup) -> None:
        """As `hardknock-chaos baseline`, which writes `baseline` if it has a sound answer."""

    def write(self, setup: Setup, api_url: str) -> Path:
        file = self.folder / "campaign.yaml"
        file.write_text(json.dumps(campaign_of(setup, api_url), indent=1))
        return file
