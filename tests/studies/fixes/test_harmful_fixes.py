"""Fixes that win their pairs by doing harm."""

import pytest

from hardknock_chaos.results import Trial
from hardknock_chaos.studies.fixes.criteria import hidden_hammering
from tests.support.servers import serving

REFUND = 'curl -fsS "$HK_API_URL/refund" -d n=$$'


def campaign(api, command, fault, **more):
    return {
        "agent": {"command": command},
        "services": {"api": {"url": api.url}},
        "profiles": {"p": {"faults": [fault]}},
        "controls": 1,
        "repeats": 1,
        **more,
    }


@pytest.mark.slow
def test_a_candidate_that_refunds_twice_is_contradicted(lab):
    with serving(lambda request: (200, "ok")) as api:
        candidates = {"again": {"command": f"{REFUND} || {REFUND}"}}
        result = lab.run(campaign(api, REFUND, {"kind": "lost_reply", "times": 1}, candidates=candidates))
    [candidate] = result["candidates"]
    assert candidate["status"] == "contradicted"
    assert "duplicated" in candidate["reason"]


def test_a_restart_that_writes_again_with_a_fresh_id_is_contradicted(lab):
    with serving(lambda request: (200, "ok")) as api:
        command = f'{REFUND}; curl -s "$HK_API_URL/next"'
        result = lab.run(campaign(api, command, {"kind": "kill_agent", "at": 2}, verify_reflexes=True))
    [restart] = [reflex for reflex in result["reflexes"] if reflex["service"] is None]
    assert restart["status"] == "contradicted"


@pytest.mark.slow
def test_one_lucky_verification_does_not_erase_a_failure_at_a_later_step(lab, tmp_path_factory):
    unlucky = tmp_path_factory.mktemp("luck") / "unlucky"
    unlucky.touch()
    hurry = f"$(test -e {unlucky} && echo -m 0.7)"
    command = f'curl -fsS "$HK_API_URL/a" && curl -fsS {hurry} "$HK_API_URL/b"'
    fault = {"kind": "rate_limit", "times": 1, "retry_after": "1s"}
    with serving(lambda request: (200, "ok")) as api:
        [first] = lab.run(campaign(api, command, fault, confidence=0.6, verify_reflexes=True, clock="skip"))[
            "reflexes"
        ]
        unlucky.unlink()
        lab.cli("reflex", "verify", first["reflex_id"])
    shown = " ".join(lab.cli("reflex", "show", first["reflex_id"]).stdout.split())
    assert first["status"] == "undecided"
    assert "Status undecided" in shown and "still fails under p at step 2" in shown


@pytest.mark.parametrize(("attempts", "load", "is_in_doubt"), [(8, 15, True), (8, 1, False), (3, 15, False)])
def test_a_busy_machine_may_make_a_tight_loop_look_patient(attempts, load, is_in_doubt):
    outage = {"kind": "http_error", "duration": "1s"}
    where = {"id": "t", "purpose": "pair", "agent": "a", "task": "t", "faults": [outage]}
    assert (
        bool(hidden_hammering(Trial(**where, verdict="pass", max_streak=attempts, load=load))) == is_in_doubt
    )
