"""Runs a client's own campaign, with the table's cells as its profiles, where only loopback exists."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

import trio
import yaml

from benchmarks.field.cells import CLIENTS, Cell, Client
from benchmarks.field.readings import Probe
from hardknock_chaos.evidence.store import open_evidence
from hardknock_chaos.results import RunResult
from tests.support import offline

ROOT = Path(__file__).resolve().parents[2]
INSTALLED = ROOT / ".venv" / "clients"
NODE_MODULES = INSTALLED / "lib" / "node_modules"
# Ahead of the machine's own, so that only the pinned clients run.
PATH = f"{INSTALLED / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


class NotMeasuredError(Exception):
    pass


def obstacle() -> str | None:
    """Why the clients cannot run here, or None if they can."""
    if not all(map(version, CLIENTS)):
        return "the clients are not installed: run benchmarks/clients/install.sh"
    trouble = offline.obstacle()
    return trouble and f"the clients need a network namespace: {trouble}"


def version(client: Client) -> str | None:
    """That of the installed client, if there is one."""
    if client.npm_package:
        manifest = NODE_MODULES / client.npm_package / "package.json"
        return json.loads(manifest.read_text())["version"] if manifest.exists() else None
    folders = list(map(str, INSTALLED.glob("lib/*/site-packages")))
    found = distributions(name=client.python_package or client.name, path=folders)
    return next((package.version for package in found), None)


def measure(
    client: Client, cells: Sequence[Cell], folder: Path, wrapper: Sequence[str] = (), **keys: object
) -> dict[str, str]:
    """The text of these cells, by column. `folder` keeps the campaign, its evidence and its reports."""
    result = run_cells(client, cells, folder, wrapper, **keys)
    probes = trio.run(_load_probes, result, folder / ".hardknock-chaos")
    parts: dict[str, list[str]] = {}
    for number, cell in enumerate(cells):
        own = [probe for probe in probes if probe.trial.profile == _profile_name(number, cell)]
        if not own or not all(probe.trial.judged and probe.trial.faults_fired for probe in own):
            reasons = [probe.trial.reason for probe in own]
            raise NotMeasuredError(f"{client.name}: '{cell.column}' has no sound trial. {' '.join(reasons)}")
        parts.setdefault(cell.column, []).append(cell.label + cell.read(own))
    return {column: "; ".join(texts) for column, texts in parts.items()}


def run_cells(
    client: Client, cells: Sequence[Cell], folder: Path, wrapper: Sequence[str] = (), **keys: object
) -> RunResult:
    """`keys` replace those of the campaign. The command `wrapper` starts the run, in the namespace."""
    return _run(_write_campaign(client, cells, folder, keys), folder, wrapper)


def _profile_name(number: int, cell: Cell) -> str:
    return f"{number + 1}. {cell.column}"


def _write_campaign(client: Client, cells: Sequence[Cell], folder: Path, keys: dict[str, object]) -> Path:
    relative = Path("campaigns", "agents", f"{client.name}.yaml")
    campaign = yaml.safe_load((ROOT / relative).read_text())
    campaign["profiles"] = {
        _profile_name(number, cell): {"faults": [{**cell.fault, "service": "llm"}]}
        for number, cell in enumerate(cells)
    }
    campaign["agent"]["timeout"] = client.timeout
    # The trials that take minutes mostly wait, so each gets a place beside the two that keep a core busy.
    campaign["limits"] = {"concurrency": 2 + 2 * sum(cell.takes_minutes for cell in cells)}
    shutil.copytree(ROOT / "fixtures" / "clients", folder / "fixtures" / "clients", dirs_exist_ok=True)
    if not (modules := folder / "node_modules").is_symlink():
        modules.symlink_to(NODE_MODULES)
    path = folder / relative
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(campaign | keys, sort_keys=False))
    return path


def _run(campaign: Path, folder: Path, wrapper: Sequence[str]) -> RunResult:
    done = subprocess.run(
        [*offline.PREFIX, *wrapper, sys.executable, "-m", "hardknock_chaos", "run", str(campaign), "--json"],
        cwd=folder,
        env={**os.environ, "PATH": PATH, "HARDKNOCK_CHAOS_HOME": str(folder / ".hardknock-chaos")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise NotMeasuredError(f"{campaign.stem}: the run exited {done.returncode}.\n{done.stderr}")
    return RunResult.model_validate_json(done.stdout)


async def _load_probes(result: RunResult, home: Path) -> list[Probe]:
    async with open_evidence(home, create=False) as evidence:
        return [
            Probe(trial, (await evidence.load_trial(trial.id)).artifacts.history)
            for trial in result.trials
            if trial.purpose == "probe"
        ]
