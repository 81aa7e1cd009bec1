"""Proves a client's recipes: `python -m tests.recipes.proving CLIENT [RECIPE ...]`.

Each case runs the client's agent under a fault, pastes the recipe that the product gives for the failure,
and runs it again. CONTRIBUTING.md, "Adding a recipe", has the format.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import yaml

from benchmarks.field.measure import NODE_MODULES, PATH, ROOT
from hardknock_chaos import run_campaign
from hardknock_chaos.analysis.remedies import deciding_fault, remedy_of
from hardknock_chaos.recipes.catalogue import known_clients
from hardknock_chaos.recipes.choice import recipe_for_trial
from tests.support import offline

PROOFS = Path(__file__).with_name("proofs")
_INSIDE = "--in-namespace"


class NotProvedError(Exception):
    pass


def load(client):
    return yaml.safe_load((PROOFS / client / "proof.yaml").read_text())


def remedy_in(client, case):
    """The one that the case proves. Unless it says, that is its recipe's first."""
    return case.get("remedy", _template(client, case).remedies[0])


def _template(client, case):
    return next(each for each in known_clients()[client].recipes if each.name == case["recipe"])


def prove(client, *recipes):
    """Run the cases where only loopback exists. The process prints a line for each, and fails if one does."""
    command = [*offline.PREFIX, sys.executable, "-m", __spec__.name, _INSIDE, client, *recipes]
    env = {**os.environ, "PATH": PATH}
    return subprocess.run(command, cwd=ROOT, env=env, text=True, stdout=subprocess.PIPE)


def pasted(source, place, change):
    """The source with the change in place of what stands between `<place>` and `</place>`."""
    region = re.search(rf"(?ms)^( *)(?:#|//) <{place}>\n.*?</{place}>$", source)
    if region is None:
        raise NotProvedError(f"the agent has no place <{place}>")
    return source[: region.start()] + textwrap.indent(change, region[1]) + source[region.end() :]


def _prove_case(client, campaign, case, folder):
    workspace = shutil.copytree(PROOFS / client, folder / "workspace")
    (workspace / "node_modules").symlink_to(NODE_MODULES)
    campaign = {"clock": "skip", "controls": 0, "repeats": 1, "workspace": "workspace", **campaign}
    for key, own in case.get("campaign", {}).items():
        campaign[key] = {**campaign.get(key, {}), **own} if isinstance(own, dict) else own
    campaign["task"] = {"prompt": "Answer.", "noop_passes": True, **campaign["task"]}
    campaign["profiles"] = {"trouble": case["profile"]}
    (folder / "campaign.yaml").write_text(yaml.safe_dump(campaign))

    result, trials = _run(folder)
    failed = next((each for each in trials if each.verdict == "fail" and each.faults_fired), None)
    if failed is None:
        raise NotProvedError(f"with no recipe, no fault made it fail: {_endings(result)}")
    recipe = recipe_for_trial(failed, result)
    if recipe is None or (recipe.client, recipe.name) != (client, case["recipe"]):
        given = recipe and f"{recipe.client}'s {recipe.name}"
        raise NotProvedError(f"{remedy_of(failed)} at {failed.struck!r} got {given}: {_endings(result)}")
    if remedy_of(failed) != remedy_in(client, case):
        raise NotProvedError(f"the case is for {remedy_in(client, case)}, and called for {remedy_of(failed)}")
    if recipe.version not in (None, recipe.tested_with):
        raise NotProvedError(f"the wire says {recipe.version}, and tested_with is {recipe.tested_with}")

    agent = workspace / case["file"] if "file" in case else next(workspace.glob("agent.*"))
    agent.write_text(pasted(agent.read_text(), case["place"], recipe.change))
    result, trials = _run(folder)
    # A paste that cannot run also exits non-zero, which would pass for an honest stop.
    if not trials or not all(
        each.succeeded and each.faults_fired and each.crash != "programming_error" for each in trials
    ):
        raise NotProvedError(f"with the recipe: {_endings(result)}\n{recipe.change}")
    proof = f"{failed.cause}, and then {trials[0].verdict}: {trials[0].reason}"
    if case.get("spares_a_spent_quota"):
        if not deciding_fault(failed).get("permanent"):
            result, trials = _under_a_spent_quota(campaign, failed.struck.service, folder)
        if (attempts := [each.max_attempts for each in trials]) != [
            1 + _template(client, case).attempts_beneath
        ]:
            raise NotProvedError(f"a spent quota was tried {attempts} times: {_endings(result)}")
    return proof


def _under_a_spent_quota(campaign, service, folder):
    fault = {"kind": "rate_limit", "service": service, "permanent": True, "at": 1}
    (folder / "campaign.yaml").write_text(
        yaml.safe_dump(campaign | {"profiles": {"quota": {"faults": [fault]}}})
    )
    return _run(folder)


def _run(folder):
    with contextlib.chdir(folder):
        result = run_campaign("campaign.yaml", home=folder / ".hardknock-chaos")
    return result, [each for each in result.trials if each.profile]


def _endings(result):
    trials = [f"{each.verdict}: {each.reason} {each.last_words or ''}" for each in result.trials]
    return " ".join([*trials, *(each.text for each in result.caveats if each.unsound)])


def _prove_cases(client, *recipes):
    proof, failures = load(client), 0
    for case in proof["cases"]:
        if recipes and case["recipe"] not in recipes:
            continue
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(
                    f"proved {case['recipe']}: {_prove_case(client, proof['campaign'], case, Path(folder))}"
                )
            except NotProvedError as error:
                print(f"NOT PROVED {case['recipe']}: {error}", flush=True)
                failures += 1
    return failures


if __name__ == "__main__":
    if sys.argv[1] == _INSIDE:
        sys.exit(bool(_prove_cases(*sys.argv[2:])))
    done = prove(*sys.argv[1:])
    print(done.stdout, end="")
    sys.exit(done.returncode)
