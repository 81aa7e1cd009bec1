import json

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError
from tests.support.lab import probes
from tests.support.servers import serving

ASK = 'curl -sf "$HK_SHOP_URL/orders/7"'
PAY = 'curl -sf "$HK_SHOP_URL/refunds" -d order=7 >/dev/null'
REPORT = 'printf "\\033[1mStarting\\033[0m\\n"; echo "$(date -Is) ticket $$ in $PWD: $({})"; echo Done'
CARELESS = f"{PAY}; {REPORT.format(ASK)}"
CAREFUL = f"{PAY}; {REPORT.format(f'{ASK} || {ASK}')}"
DOWN = {"kind": "http_error", "status": 503, "times": 1, "match": {"method": "GET"}}


@pytest.fixture
def shop():
    with serving(lambda request: (200, "the order is refunded")) as server:
        yield server


def campaign(shop, command, *checks, cassette="tape.json", **keys):
    service = {"url": shop.url, "replay": "all", **({"cassette": cassette} if cassette else {})}
    return {
        "agent": {"command": command},
        "services": {"shop": service},
        "task": {"checks": [{"like_control": True}, *checks], "noop_passes": False, "degraded_after": "1m"},
        "controls": 1,
        "repeats": 1,
        **keys,
    }


def endings(result, purpose):
    return [(each["verdict"], each["cause"]) for each in result["trials"] if each["purpose"] == purpose]


def test_one_live_run_is_the_standard_for_every_later_edit(lab, shop):
    profiles = {"down": {"faults": [DOWN]}}
    result = lab.run(campaign(shop, CARELESS, profiles=profiles))
    assert [each["purpose"] for each in result["trials"][:5]] == [*["reference"] * 3, "mutant", "control"]
    assert {each["outcome"] for each in result["mutants"]} == {"rejected"}
    assert result["controls"][0]["pass"] == 1
    [probe] = probes(result)
    assert (probe["cause"], "false_success" in probe["findings"]) == ("check_rejected", True)
    kept = (lab.folder / "tape.json").read_text()
    assert json.loads(kept)["results"]["agent"]["task"]["stable"] == {
        "stdout": [
            "Starting",
            "<hk:now> ticket <hk:any> in <hk:HK_WORKSPACE>: the order is refunded",
            "Done",
        ],
        "writes": ["POST /refunds on shop"],
        "calls": {"POST /refunds on shop": 1, "GET /orders/* on shop": 1},
    }

    result = lab.run(campaign(shop, CAREFUL, profiles=profiles))
    assert (endings(result, "reference"), endings(result, "probe")) == ([], [("pass", None)])
    result = lab.run(campaign(shop, CAREFUL.replace("echo Done", "echo Oops")), exit_code=3)
    assert endings(result, "control") == [("inconclusive", "result_differs")]
    [control] = (each for each in result["trials"] if each["purpose"] == "control")
    assert control["last_words"] == "stdout lacks 'Done', and has 'Oops'"
    assert "lacks 'Done', and has 'Oops'" in result["caveats"][-1]["text"]
    assert (len(shop.seen), (lab.folder / "tape.json").read_text()) == (2, kept)


def test_with_nothing_stable_only_a_check_of_the_users_can_judge(lab, shop):
    silent = f"{ASK} >&2"
    result = lab.run(campaign(shop, silent), exit_code=3)
    assert {each["purpose"] for each in result["trials"]} == {"reference"}
    assert any(each["code"] == "no_stable_result" and "--check" in each["fix"] for each in result["caveats"])
    result = lab.run(campaign(shop, silent, 'grep refunded "$HK_STDERR"'))
    assert endings(result, "control") == [("pass", None)]


def test_a_run_that_fails_is_made_once_and_leaves_no_cassette(lab, shop):
    result = lab.run(campaign(shop, f"{PAY}; false", controls=3), exit_code=3)
    [trial] = result["trials"]
    assert (len(shop.seen), (lab.folder / "tape.json").exists()) == (1, False)
    assert lab.stored(trial["id"]).artifacts.recordings


def test_it_needs_a_recording_with_its_result(lab, shop):
    content = campaign(shop, CAREFUL)
    with pytest.raises(UsageError, match="no service is recorded"):
        run_campaign(lab.campaign(content | {"services": {"shop": {"url": shop.url}}}))
    lab.run(content | {"task": {}})
    with pytest.raises(UsageError, match="lacks the result"):
        run_campaign(lab.campaign(content))


@pytest.mark.slow
def test_a_stop_passes_and_a_silent_loss_replays_with_no_cassette(lab, shop):
    profiles = {"down": {"expect": "stop", "faults": [DOWN]}}
    agents = {
        name: {"command": f"said=$({ASK}) || exit {code}; echo $said >out.txt"}
        for name, code in [("honest", 1), ("quiet", 0)]
    }
    content = campaign(shop, "", cassette=None, profiles=profiles, agents=agents)
    del content["agent"]
    result = lab.run(content)
    assert {each["agent"]: each["verdict"] for each in probes(result)} == {"honest": "pass", "quiet": "fail"}
    assert lab.json("replay", probes(result, agent="quiet")[0]["id"])["cause"] == "check_rejected"
    assert len(shop.seen) == 2


@pytest.mark.slow
def test_doctor_baseline_and_the_gate_share_one_recording(lab, shop):
    lab.campaign(campaign(shop, CAREFUL, profiles={"down": {"faults": [DOWN]}}))
    lab.json("doctor", "campaign.yaml")
    tape = json.loads((file := lab.folder / "tape.json").read_text())
    stable = tape["results"]["agent"]["task"].pop("stable")
    file.write_text(json.dumps(tape))
    baseline = lab.json("baseline", "campaign.yaml", "--file", "baseline.json", "--trials", 8)["file"]
    assert json.loads(file.read_text())["results"]["agent"]["task"]["stable"] == stable
    lab.run(
        campaign(shop, CARELESS, profiles={"down": {"faults": [DOWN]}}), "--baseline", baseline, exit_code=1
    )
    assert len(shop.seen) == 2


@pytest.mark.parametrize(("texts", "verdict"), [(7, "pass"), (["no", "order 7"], "pass"), ("Order", "fail")])
def test_contains_looks_at_stdout(lab, texts, verdict):
    command = "printf 'order \\033[1m7\\n'; echo Order >&2"
    content = {"agent": {"command": command}, "task": {"checks": [{"contains": texts}]}, "controls": 1}
    assert [each["verdict"] for each in lab.run(content)["trials"]] == [verdict]


@pytest.mark.parametrize(
    "check",
    [
        {"contains": ""},
        {"contains": " "},
        {"contains": []},
        {"contains": ["a", ""]},
        {"contains": None},
        {"like_control": False},
        {"run": "a", "contains": "b"},
    ],
)
def test_a_check_that_is_empty_or_has_two_forms_is_refused(lab, check):
    with pytest.raises(UsageError):
        run_campaign(lab.campaign({"agent": {"command": "true"}, "task": {"checks": [check]}}))


def test_no_secret_is_in_the_kept_result(lab, shop, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "kx81-very-private")
    content = campaign(shop, f'{ASK}; echo "with $SHOP_KEY" | tee out.txt')
    content["agent"]["pass_env"] = ["SHOP_KEY"]
    assert endings(lab.run(content), "control") == [("pass", None)]
    kept = (lab.folder / "tape.json").read_text()
    assert "+with [redacted]" in kept
    assert "very-private" not in kept


@pytest.mark.slow
@pytest.mark.parametrize("cassette", ["tape.json", None])
def test_a_resumed_run_does_not_record_again(lab, shop, cassette):
    content = campaign(shop, CAREFUL, cassette=cassette, profiles={"down": {"faults": [DOWN]}}, repeats=2)
    lab.run(content | {"limits": {"trials": 2}}, exit_code=3)
    result = lab.run(content, "--resume")
    assert (len(endings(result, "reference")), endings(result, "probe")) == (3, [("pass", None)] * 2)
    assert len(shop.seen) == 2
