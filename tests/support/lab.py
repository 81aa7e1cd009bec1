"""A scratch folder in which a test uses the installed command as a person would."""

import contextlib
import copy
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import trio
import yaml

from hardknock_chaos import run_campaign
from hardknock_chaos.evidence.store import open_evidence
from tests.support import offline as namespace

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(sys.executable).with_name("hardknock-chaos")


class Lab:
    def __init__(self, folder, forker=None):
        self.folder = folder
        self.forker = forker
        """If there is one, `cli` uses it where that changes nothing. `popen` always starts afresh."""
        self._processes = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8")
        return path

    def campaign(self, content):
        """Write campaign.yaml from a dict or from YAML text. A dict's tasks skip the do-nothing trials unless
        they set `noop_passes`, so that a test of something else sees only its agents' trials."""
        if isinstance(content, dict):
            content = copy.deepcopy(content)
            for task in filter(None, [content.get("task"), *content.get("tasks", {}).values()]):
                task.setdefault("noop_passes", True)
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        return self.write("campaign.yaml", text)

    def popen(self, *args, env=None, offline=False, **options):
        """Start the command with both outputs piped. `env` adds to the test's own environment."""
        if offline and (obstacle := namespace.obstacle()):
            pytest.skip(f"needs a network namespace: {obstacle}")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*(namespace.PREFIX if offline else []), str(COMMAND), *map(str, args)],
            env={**os.environ, **(env or {})},
            **{"cwd": self.folder, "encoding": "utf-8", **pipes, **options},
        )
        self._processes.append(process)
        return process

    def cli(self, *args, env=None, offline=False):
        whole = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        if self.forker and not offline and self.forker.suits(whole):
            return self.forker.run([str(COMMAND), *map(str, args)], self.folder, whole)
        process = self.popen(*args, env=env, offline=offline)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *args, env=None, offline=False, exit_code=0):
        """Run a command with --json, check its exit code, and return what it printed."""
        done = self.cli(*args, "--json", env=env, offline=offline)
        assert done.returncode == exit_code, (
            f"exit {done.returncode}, not {exit_code}\n{done.stderr}\n{done.stdout[:4000]}"
        )
        return json.loads(done.stdout)

    def run(self, campaign, *args, env=None, offline=False, exit_code=0):
        """Run a campaign (a dict, YAML text or a Path) and return its result. A plain run goes through the
        Python API, which saves the command's start-up; the agents are real processes either way."""
        path = campaign if isinstance(campaign, Path) else self.campaign(campaign)
        if args or env or offline or exit_code == 2:
            return self.json("run", path, *args, env=env, offline=offline, exit_code=exit_code)
        with contextlib.chdir(self.folder):
            result = run_campaign(path)
        reasons = [*result.caveats, *{trial.reason for trial in result.trials}]
        assert result.exit_code == exit_code, f"exit {result.exit_code}, not {exit_code}: {reasons}"
        return json.loads(json.dumps(result.model_dump()))

    def stored(self, trial_id):
        async def load():
            async with open_evidence(create=False) as evidence:
                return await evidence.load_trial(trial_id)

        return trio.run(load)

    def history(self, trial_id):
        return self.stored(trial_id).artifacts.history.as_dicts()

    def close(self):
        """End whatever a failed test left running."""
        for process in self._processes:
            with process:
                process.kill()


def probes(result, profile=None, agent=None):
    """The trials run under a fault."""
    return [trial for trial in _matching(result["trials"], profile, agent) if trial["purpose"] == "probe"]


def envelope(result, profile, agent=None):
    """The one envelope of this profile."""
    found = _matching(result["envelopes"], profile, agent)
    assert len(found) == 1, f"{len(found)} envelopes match {profile!r} in {result['envelopes']}"
    return found[0]


def _matching(records, profile, agent):
    return [each for each in records if profile in (None, each["profile"]) and agent in (None, each["agent"])]
