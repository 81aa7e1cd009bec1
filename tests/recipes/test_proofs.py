"""Every recipe turns a failing trial of a real agent on its client into a pass."""

import re
import subprocess

import pytest

from benchmarks.field import measure
from hardknock_chaos.recipes.catalogue import known_clients
from tests.recipes import proving
from tests.support import ROOT

each_client = pytest.mark.parametrize("name", known_clients())


@each_client
def test_every_remedy_of_every_recipe_has_a_case(name):
    recipes = known_clients()[name].recipes
    proved = {(case["recipe"], proving.remedy_in(name, case)) for case in proving.load(name)["cases"]}

    assert len(recipes) == len({each.name for each in recipes})
    assert proved == {(each.name, remedy) for each in recipes for remedy in each.remedies}


@pytest.mark.parametrize("name", [name for name, client in known_clients().items() if client.package])
def test_tested_with_is_the_pinned_version(name):
    client = known_clients()[name]
    pins = " ".join(file.read_text() for file in (ROOT / "benchmarks" / "clients").iterdir())

    assert re.search(rf'(^|[\s"]){client.package}(\[\S+\])?(==|@){client.tested_with}\b', pins)


@pytest.mark.slow
def test_fetch_is_tested_with_the_node_that_runs_its_proof():
    if reason := measure.obstacle():
        pytest.skip(reason)

    version = subprocess.check_output(["node", "--version"], env={"PATH": measure.PATH}, text=True)

    assert version.startswith(f"v{known_clients()['fetch'].tested_with}.")


@pytest.mark.slow
@pytest.mark.timeout(600)
@each_client
def test_each_recipe_turns_its_failing_trial_into_a_pass(name):
    if reason := measure.obstacle():
        pytest.skip(reason)

    done = proving.prove(name)

    assert done.returncode == 0, done.stdout
    assert len(re.findall(r"(?m)^proved ", done.stdout)) == len(proving.load(name)["cases"])
