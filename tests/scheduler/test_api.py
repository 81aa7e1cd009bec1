import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import pytest

import hardknock_chaos
from hardknock_chaos import CampaignError, HardknockError, RunResult, run_campaign
from hardknock_chaos.campaign.hashes import settings_hashes
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.evidence.home import evidence_home
from tests.scheduler.parts import ASK, REFUSAL, SLIGHT, campaign
from tests.support.lab import ROOT

PAGE = (ROOT / "docs/reference/python-api.md").read_text()


@pytest.fixture(autouse=True)
def in_the_lab(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)


def test_a_thread_can_run_part_of_a_campaign_quietly(lab, capfd):
    path = lab.campaign(campaign(profiles={"slow": SLIGHT, "refused": REFUSAL}, seed=1))
    with ThreadPoolExecutor() as threads:
        result = threads.submit(run_campaign, str(path), out="out", jobs=1, seed=0, only=["slow"]).result()
    assert (result.seed, [trial.profile for trial in result.trials]) == (0, [None, "slow"])
    assert RunResult.model_validate(json.loads((lab.folder / "out/result.json").read_text())) == result
    assert capfd.readouterr() == ("", "")


def test_the_documented_example_works(lab, capsys):
    profiles = {"throttled": REFUSAL | {"times": {"sweep": [2, 3]}}}
    lab.campaign(campaign(f"{ASK} || {ASK} || {ASK}", profiles=profiles))
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "agent throttled 2 3\n"


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(hardknock_chaos, name) and f"`{name}" in PAGE for name in hardknock_chaos.__all__)


def test_mistakes_are_raised_together_before_anything_runs(lab):
    with pytest.raises(CampaignError) as raised:
        run_campaign(lab.campaign("agent: {command: x, timeout: 5}\nrepets: 2\n"))
    assert [problem.line for problem in raised.value.problems] == [1, 2]
    assert [path.name for path in lab.folder.iterdir()] == ["campaign.yaml"]


@pytest.mark.parametrize(
    ("keys", "options", "words"),
    [
        ({}, {"only": ["slwo"]}, "Did you mean 'slow'"),
        ({}, {"jobs": 0}, "1 or more"),
        ({}, {"seed": -1}, "from 0"),
        ({}, {"out": "campaign.yaml/out"}, "is not a folder"),
        ({"workspace": {"setup": "echo no compiler; exit 3"}}, {}, "no compiler"),
    ],
)
def test_bad_usage_is_a_plain_error(lab, keys, options, words):
    with pytest.raises(HardknockError, match=words) as raised:
        run_campaign(lab.campaign(campaign(profiles={"slow": SLIGHT}, **keys)), **options)
    assert raised.value.exit_code == 2


def test_a_run_that_was_never_delivered_is_reported_again_and_not_run_again(lab):
    path, lost = lab.campaign(campaign("true")), []

    def die(result):
        lost.append(result)
        raise SystemExit

    with pytest.raises(SystemExit):
        run_campaign(path, deliver=die)
    again = run_campaign(path, resume=True)
    assert (again.run, again.trials) == (lost[0].run, lost[0].trials)
    assert run_campaign(path, resume=True).run != again.run


def test_a_mapping_runs_as_its_file_would_and_resumes_in_its_own_home(lab):
    keys = campaign(profiles={"slow": SLIGHT}, agent={"env": {"ODD": "no \x85\U0001f600: 1e3"}})
    keys |= {
        "task": {"checks": ("true",), "noop_passes": True},
        "workspace": {"path": lab.write("w/a", "").parent},
    }
    first = run_campaign(keys | {"limits": {"trials": 1}}, home="kept")
    result = run_campaign(MappingProxyType(keys), home="kept", resume=True)
    assert (first.status, result.run, result.exit_code) == ("stopped", first.run, 0)
    assert (lab.folder / "kept/evidence.db").is_file()
    assert not evidence_home().exists()
    done = lab.cli("replay", result.trials[-1].id, env={"HARDKNOCK_CHAOS_HOME": "kept"})
    assert (done.returncode, "a mapping is not stored" in " ".join(done.stderr.split())) == (2, True)
    file = lab.campaign(keys | {"workspace": {"path": "w"}})
    assert settings_hashes(load_campaign(file)) == result.pins["settings"]


@pytest.mark.parametrize(
    ("keys", "words"), [({"repets": 2}, "Did you mean 'repeats'"), ({"seed": object()}, "not object")]
)
def test_a_mappings_mistakes_have_no_line(keys, words):
    with pytest.raises(CampaignError, match=words) as raised:
        run_campaign(campaign(**keys))
    assert [(each.file, each.line) for each in raised.value.problems] == [("<mapping>", None)]
