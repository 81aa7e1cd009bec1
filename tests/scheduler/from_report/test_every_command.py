"""Every command in a report's files, run in a fresh clone with nothing but the folder."""

import re
import shlex

import pytest

from tests.dojo.repositories import as_user
from tests.scheduler.from_report.parts import (
    ASK,
    campaign,
    commands_in,
    commit,
    failure,
    move_to_a_clone,
    result_in,
)
from tests.support.servers import serving

pytestmark = pytest.mark.slow
SAME = ("verdict", "cause", "agent", "task", "faults", "placement", "treatment", "repeat", "fired", "clock")


def follow(lab, monkeypatch, **quicker):
    """Run one command of each form, with options that make it `quicker`. Returns the forms and the result."""
    here = str(lab.folder.parent)
    folder = move_to_a_clone(lab, monkeypatch)
    assert not [each.name for each in folder.iterdir() if here.encode() in each.read_bytes()]
    result, forms = result_in(folder), {}
    for command in commands_in(folder):
        command = command.replace("TRIAL", failure(result)["id"])
        forms.setdefault(re.sub(r"\b([rtx]-|(?=[0-9a-f]{40}))[0-9a-f]+", "ID", command), command)
    for command in forms.values():
        if command.startswith("git "):  # It goes on in the newest commit, which has what a scan wrote.
            as_user(lab.folder, f"{command}; git checkout -q main")
        else:
            done = lab.cli(*(words := shlex.split(command)[1:]), *quicker.get(words[0], ()))
            assert done.returncode == 0, f"{command}\n{done.stderr}"
    return {form.removeprefix("hardknock-chaos ") for form in forms}, result


def assert_repeats(lab, trial):
    again = lab.json("replay", trial["id"], "--from", ".")
    assert {key: again[key] for key in SAME} == {key: trial[key] for key in SAME}
    assert again["changed_pins"] == []


def test_a_run_with_a_reflex_that_was_started_in_a_subfolder(lab, monkeypatch):
    lab.campaign(campaign(verify_reflexes=True, confidence=0.2, limits={"reflexes": 1}))
    (lab.folder / "my tests").mkdir()
    (lab.folder / "campaign.yaml").rename(lab.folder / "my tests/campaign.yaml")
    commit(lab)
    top, lab.folder = lab.folder, lab.folder / "my tests"
    lab.json("run", "campaign.yaml", "--out", "../out")
    lab.folder = top
    forms, result = follow(lab, monkeypatch)
    assert forms >= {f"{each} ID --from ./" for each in ("replay", "show", "reflex verify", "compare ID")}
    (reflex,), (reported,) = lab.json("reflex", "list"), result["reflexes"]
    ours, theirs = ({it["treated"] for it in each["comparisons"][0]["pairs"]} for each in (reflex, reported))
    assert reflex["armed"] and ours and not ours & theirs
    assert_repeats(lab, next(it for it in result["trials"] if it["treatment"] and it["faults"]))


def test_a_scan(lab, monkeypatch):
    lab.write("agent.sh", 'curl -fsS -m 20 --retry 2 --retry-all-errors -d 7 "$SHOP_URL/refunds"')
    commit(lab)
    with serving(lambda request: (200, "{}", {"content-type": "application/json"})) as shop:
        scan = ("scan", "--only", "shop-lost-reply", "--out", "out", "--", "sh", "agent.sh")
        assert lab.cli(*scan, env={"SHOP_URL": shop.url}).returncode == 0
    commit(lab)
    only = ("--only", "shop-lost-reply")
    forms, result = follow(lab, monkeypatch, run=only, baseline=(*only, "--trials", 10))
    assert "replay ID --from ./" in forms and any(each.startswith("run campaign.yaml") for each in forms)
    assert_repeats(lab, failure(result))
    (cassette,) = lab.folder.glob("*.cassette.json")
    cassette.unlink()
    refused = lab.cli("replay", failure(result)["id"], "--from", ".")
    assert "no recording" in refused.stderr and "SHOP_URL" not in refused.stderr and not cassette.exists()


def test_a_task_of_a_set_with_random_faults_at_a_later_step(lab, monkeypatch):
    lab.write("rows.csv", "id,word\n" + "".join(f"row-{at},w{at}\n" for at in range(9)))
    content = campaign(
        {"kind": "rate_limit", "times": 1}, {"kind": "latency", "delay": "1ms", "probability": 0.5}
    )
    content["task_set"] = {"file": "rows.csv", "prompt": "{word}", **content.pop("task")}
    content["services"]["llm"]["script"] *= 2
    lab.campaign(content | {"agent": {"command": f"{{ {ASK} || {ASK}; }} && {ASK}"}})
    commit(lab)
    lab.json("run", "campaign.yaml", "--out", "out")
    _, result = follow(lab, monkeypatch)
    assert failure(result)["placement"] and failure(result)["of_set"]
    assert_repeats(lab, failure(result))
