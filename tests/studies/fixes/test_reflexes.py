"""Reflexes and lessons from real trials, through the commands."""

import sys

import pytest

from hardknock_chaos.errors import UsageError
from hardknock_chaos.studies.workflows.verify import require_testable
from tests.scheduler.parts import ASK, REFUSAL, campaign
from tests.studies.fixes.simulation import BACKOFF, context_in, proposal
from tests.support import ROOT
from tests.support.servers import serving


@pytest.mark.slow
def test_a_reflex_is_verified_once_the_campaign_has_what_it_needs(lab):
    def answer(request):
        return (200, "ok") if request.headers["authorization"] in ("Bearer old", "Bearer new") else (401, "")

    with serving(answer) as server:
        content = campaign(
            'curl -fsS -H "authorization: Bearer old" "$HK_API_URL/"',
            services={"api": {"url": server.url}},
            profiles={"expiry": {"kind": "stale_credentials", "service": "api"}},
        )
        [proposed] = lab.run(content)["reflexes"]
        id = proposed["reflex_id"]
        assert "services.api.auth.refresh" in lab.json("reflex", "verify", id, exit_code=2)["error"]["fix"]

        content["services"]["api"]["auth"] = {"refresh": "echo wrong"}
        lab.campaign(content)
        undecided = lab.json("reflex", "verify", id, exit_code=3)
        assert "no credential that the service accepted" in undecided["reason"]

        content["services"]["api"]["auth"] = {"refresh": "echo new"}
        moved = lab.campaign(content).rename(lab.folder / "moved.yaml")
        assert "--campaign" in lab.json("reflex", "verify", id, exit_code=2)["error"]["fix"]
        reflex = lab.json("reflex", "verify", id, "--campaign", moved, "--jobs", 2)
        gain = reflex["comparisons"][0]
        assert (reflex["status"], reflex["needs"], gain["wins"]) == ("supported", None, 6)
        assert gain["unjudged"] == undecided["comparisons"][0]["unjudged"] > 0
        assert [reflex[when]["points"][0]["outcome"] for when in ("before", "after")] == ["broke", "held"]
        assert gain["pairs"][-1]["treated"] in lab.cli("reflex", "show", id).stdout

        lab.write("elsewhere/README", "Another repository.")
        [carried] = lab.run(content | {"workspace": "elsewhere"})["reflexes"]
        assert (carried["reflex_id"], carried["status"]) == (id, "supported")

        content["agent"]["command"] += " --retry 0"
        lab.campaign(content)
        refused = lab.json("reflex", "verify", id, exit_code=3)
        assert refused["stale"] and "has changed" in refused["caveats"][0]["text"]
        assert "supported, stale" in lab.cli("reflex", "list").stdout
        assert {(each["kind"], each["stale"]) for each in lab.json("lessons")} == {
            ("breaks", True),
            ("helps", True),
        }


def test_lessons_merge_across_runs_and_gather_evidence_against(lab):
    tries = lab.write("tries", "0")
    content = campaign(
        f'{ASK} || {{ [ "$(cat "$TRIES")" = 1 ] && {ASK}; }}', profiles={"p": REFUSAL | {"times": 1}}
    )
    content["agent"] |= {"env": {"TRIES": str(tries)}, "files": []}
    first, second = (lab.run(content) for _ in range(2))
    [lesson] = second["lessons"]
    assert (lesson["kind"], lesson["runs"]) == ("breaks", [first["run"], second["run"]])
    assert (lesson["scope"]["service"], lesson["condition"]) == ("llm", "rate_limit on llm (times 1)")

    tries.write_text("1")
    breaks, holds = lab.run(content)["lessons"]
    assert (breaks["lesson_id"], breaks["contradicted"], holds["kind"]) == (
        lesson["lesson_id"],
        True,
        "holds",
    )
    assert (len(breaks["evidence_for"]), breaks["evidence_against"]) == (2, holds["evidence_for"])
    assert holds["evidence_for"][0] in lab.cli("lessons", breaks["lesson_id"]).stdout


def test_no_back_off_is_supported_for_a_spent_quota(lab):
    result = lab.run(campaign(profiles={"quota": REFUSAL | {"permanent": True}}, verify_reflexes=True))
    assert [trial["verdict"] for trial in result["trials"]] == ["pass", "fail"]
    assert all(reflex["needs"] and reflex["status"] == "candidate" for reflex in result["reflexes"])


@pytest.mark.slow
def test_a_retry_that_would_refund_twice_is_refused(lab):
    with serving(lambda request: (200, "refunded")) as server:
        content = campaign(
            'curl -fsS -d amount=5 "$HK_PAY_URL/refunds"',
            services={"pay": {"url": server.url}},
            profiles={"lost": {"kind": "lost_reply", "service": "pay", "times": 1}},
            verify_reflexes=True,
        )
        result = lab.run(content)
        assert result["reflexes"] and all(reflex["needs"] for reflex in result["reflexes"])
        [retry] = [reflex for reflex in result["reflexes"] if "safe_to_repeat" in reflex["needs"]]
        assert len(server.seen) == len(result["trials"]) == 2

        content["services"]["pay"]["safe_to_repeat"] = [{"path": "/quotes"}]
        lab.campaign(content)
        reflex = lab.json("reflex", "verify", retry["reflex_id"], exit_code=3)
        assert "would not resend" in reflex["reason"]
        assert len(server.seen) == 2 + len(lab.json("show", reflex["run"])["trials"])


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("fault", "before", "after"),
    [
        (REFUSAL | {"times": {"sweep": [2, 3, 6]}}, ["held", "broke", "broke"], ["held"] * 3),
        ({"kind": "cut_stream", "after_events": 5, "how": "clean", "times": 1}, ["broke"], ["held"]),
    ],
    ids=["429s", "half an answer"],
)
def test_the_unmodified_openai_sdk_takes_more_with_a_reflex(lab, fault, before, after):
    answer = "I wrote the sum to answer.txt as you asked. FINISHED"
    content = campaign(
        [sys.executable, str(ROOT / "fixtures/clients/openai_agent.py"), "Go."],
        agent={"env": {"OPENAI_API_KEY": "dummy"}},
        services={"llm": {"protocol": "openai", "script": [{"say": answer}]}},
        checks=['grep -q FINISHED "$HK_STDOUT"'],
        profiles={"trouble": fault},
        verify_reflexes=True,
        confidence=0.6,
        clock="skip",
    )
    [reflex] = lab.run(content, offline=True)["reflexes"]
    assert reflex["status"] == "supported", reflex["reason"]
    outcomes = [[point["outcome"] for point in reflex[when]["points"]] for when in ("before", "after")]
    assert outcomes == [before, after]


def test_faults_that_fail_only_together_leave_a_lesson(lab):
    content = campaign(f"{ASK} || {ASK}")
    faults = [REFUSAL | {"times": 1}, {"kind": "http_error", "service": "llm", "status": 500, "times": 1}]
    result = lab.run(content | {"profiles": {"both": {"faults": faults, "combine": True}}})
    [found] = result["interactions"]
    [lesson] = [each for each in result["lessons"] if each["kind"] == "interaction"]
    assert found["example"] in lesson["evidence_for"]
    assert [fault["kind"] for fault in lesson["faults"]] == ["rate_limit", "http_error"]


def test_a_reflex_that_would_resend_a_write_is_testable_once_the_service_lists_safe_calls(tmp_path):
    strategy = BACKOFF | {"base_ms": 1, "max_ms": 1, "max_retries": 1}
    reflex = proposal(strategy=strategy, unsafe_calls=["POST /pay"], needs="a list")
    with pytest.raises(UsageError, match="cannot be tested yet"):
        require_testable(reflex, context_in(tmp_path).campaign)
    api = {"url": "http://127.0.0.1:9", "safe_to_repeat": [{"path": "/pay"}]}
    require_testable(reflex, context_in(tmp_path, services={"api": api}).campaign)
