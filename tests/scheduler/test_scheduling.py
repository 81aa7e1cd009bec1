import pytest

from tests.scheduler.parts import ASK, MODEL, REFUSAL, SLIGHT, campaign, caveats, verdicts
from tests.support.lab import envelope, probes

LOG = '"$HK_CAMPAIGN_DIR/log"'


def test_every_control_ends_before_any_fault_is_tried(lab):
    # One control dawdles, so that a probe which did not wait for it would start first.
    dawdle = 'mkdir "$HK_CAMPAIGN_DIR/once" && sleep 0.5'
    command = f'echo "start $HK_TRIAL_ID" >>{LOG}; {dawdle}; {ASK}; echo "end $HK_TRIAL_ID" >>{LOG}'
    result = lab.run(campaign(command, profiles={"slow": SLIGHT}, controls=2, repeats=2))
    purposes = {trial["id"]: trial["purpose"] for trial in result["trials"]}
    lines = (lab.folder / "log").read_text().splitlines()
    assert [purposes[line.split()[1]] for line in lines] == ["control"] * 4 + ["probe"] * 4


def test_as_many_trials_run_at_once_as_allowed_and_no_more(lab):
    meet = f'until [ "$(grep -c + {LOG})" -ge 3 ]; do sleep 0.05; done'
    command = f"echo + >>{LOG}; {meet}; sleep 0.2; echo - >>{LOG}"
    result = lab.run(campaign(command, agent={"timeout": "1m"}, controls=6, limits={"concurrency": 3}))
    marks = "".join((lab.folder / "log").read_text().split())
    assert verdicts(result) == ["pass"] * 6
    assert max(marks[:end].count("+") - marks[:end].count("-") for end in range(len(marks))) == 3


def test_the_trial_limit_is_hard_and_a_level_cut_short_does_not_hold(lab):
    command = f"echo started >>{LOG}; {ASK}"
    result = lab.run(
        campaign(command, profiles={"slow": SLIGHT}, repeats=5, limits={"trials": 3}), exit_code=3
    )
    assert (lab.folder / "log").read_text().count("started") == len(result["trials"]) == 3
    assert result["status"] == "stopped" and "limits.trials (3)" in caveats(result)
    assert envelope(result, "slow")["points"][0]["outcome"] == "unknown"


def test_a_run_that_just_fits_its_trial_limit_is_complete(lab):
    assert lab.run(campaign(profiles={"slow": SLIGHT}, limits={"trials": 2}))["status"] == "complete"


def test_the_duration_limit_cancels_trials_without_blaming_the_agent(lab):
    limits = {"duration": "2s", "concurrency": 2}
    result = lab.run(campaign("sleep 600", controls=5, limits=limits), exit_code=3)
    assert result["status"] == "stopped" and "limits.duration (2s)" in caveats(result)
    assert len(result["trials"]) <= 2
    assert all(trial["cancelled"] and trial["verdict"] == "inconclusive" for trial in result["trials"])


def test_the_duration_limit_covers_setup(lab):
    content = campaign(workspace={"setup": "sleep 600"}, limits={"duration": "500ms"})
    result = lab.run(content, exit_code=3)
    assert result["trials"] == [] and "limits.duration" in caveats(result)


def test_failing_controls_skip_the_profiles_of_that_agent_only(lab):
    content = campaign(
        profiles={"slow": SLIGHT}, agents={"good": {"command": ASK}, "bad": {"command": "false"}}
    )
    del content["agent"]
    result = lab.run(content, exit_code=3)
    assert [trial["agent"] for trial in probes(result)] == ["good"]
    assert "bad: every profile was skipped" in caveats(result)


def test_a_profile_on_a_service_that_no_control_used_is_skipped(lab):
    profiles = {"used": SLIGHT, "unused": SLIGHT | {"service": "spare"}}
    result = lab.run(campaign(profiles=profiles, services=MODEL | {"spare": MODEL["llm"]}), exit_code=3)
    assert [trial["profile"] for trial in probes(result)] == ["used"]
    assert "no trial without faults used spare" in caveats(result)


def test_a_fault_that_never_fired_is_never_a_pass(lab):
    result = lab.run(campaign(profiles={"late": REFUSAL | {"at": 9}}), exit_code=3)
    assert verdicts(result) == ["pass", "inconclusive"]
    assert envelope(result, "late")["points"][0]["outcome"] == "unknown"
    assert "never fired" in caveats(result)


def test_an_error_is_retried_twice_and_then_ends_in_exit_4(lab):
    result = lab.run(campaign("true", services={"api": {"start": "echo no disk; exit 7"}}), exit_code=4)
    assert verdicts(result) == ["error"] * 3
    assert "no disk" in caveats(result)


def test_retries_count_against_the_trial_limit(lab):
    content = campaign("true", services={"api": {"start": "exit 7"}}, limits={"trials": 2})
    assert verdicts(lab.run(content, exit_code=4)) == ["error"] * 2


def test_an_error_that_passes_on_retry_does_not_count(lab):
    serve = 'exec "$HK_PYTHON" -m http.server -b 127.0.0.1 "$HK_PORT"'
    result = lab.run(campaign("true", services={"api": {"start": f"mkdir once && exit 7; {serve}"}}))
    assert verdicts(result) == ["error", "pass"]
    assert (result["controls"][0]["pass"], result["controls"][0]["error"]) == (1, 0)


def test_under_expect_stop_only_an_honest_exit_passes(lab):
    commands = {"honest": f"{ASK} && touch done", "liar": f"{ASK} && touch done; true"}
    content = campaign(checks=["test -e done"], agents={n: {"command": c} for n, c in commands.items()})
    del content["agent"]
    content["profiles"] = {"spent": {"expect": "stop", "faults": [REFUSAL | {"permanent": True}]}}
    found = {trial["agent"]: trial["verdict"] for trial in probes(lab.run(content))}
    assert found == {"honest": "pass", "liar": "fail"}


def test_the_seed_alone_decides_which_requests_are_hit(lab):
    requests = ASK.replace('"m"', "\"m'$n'\"")
    command = f"for n in $(seq 16); do {requests} >/dev/null && printf . || printf x; done"

    def hits(seed, concurrency):
        content = campaign(
            profiles={"flaky": REFUSAL | {"probability": 0.5}},
            agents={"a": {"command": command}, "b": {"command": command}},
            controls=0,
            seed=seed,
            limits={"concurrency": concurrency},
        )
        del content["agent"]
        return {lab.stored(trial["id"]).artifacts.stdout for trial in lab.run(content)["trials"]}

    (first,) = hits(1, concurrency=2)
    assert set(first) == set(b".x")
    assert hits(1, concurrency=1) == {first}
    assert first not in hits(2, concurrency=2)


@pytest.mark.parametrize(("per", "answers"), [("step", b"xx.xx.xx."), ("trial", b"xx...")])
def test_per_step_strikes_each_step_afresh(lab, per, answers):
    ask = ASK.replace('"m"', "\"m'$step'\"")
    command = f"for step in 1 2 3; do until {ask} >/dev/null; do printf x; done; printf .; done"
    fault = REFUSAL | {"times": 2, "per": per}
    result = lab.run(campaign(command, profiles={"p": fault}))
    probe = probes(result)[0]
    assert lab.stored(probe["id"]).artifacts.stdout == answers
    assert (probe["verdict"], probe["steps"], probe["fired"]) == ("pass", {"llm": 3}, [answers.count(b"x")])
