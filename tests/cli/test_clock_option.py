"""What a user sees of the clock, through the commands."""

import json
import re
import shutil

import pytest

from hardknock_chaos import HardknockError, run_campaign
from tests.support import probes
from tests.support.servers import serving

ASK = 'curl -fsS "$HK_LLM_URL/chat/completions" -o answer -d \'{"model": "m", "messages": []}\''
OUTAGE = {"faults": [{"kind": "http_error", "status": 503, "duration": "50m"}]}
BLIP = {"faults": [{"kind": "http_error", "status": 503, "times": 1}]}
BOTH_TIMES = r"1h00m of agent time in [\d.]+m?s"


def campaign(wait="3600", profile=OUTAGE, **more):
    return {
        "agent": {"command": f"{ASK} || {{ sleep {wait}; {ASK}; }}", "timeout": "2h"},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "Paris"}]}},
        "task": {"checks": ["grep -q Paris answer"], "degraded_after": "2h"},
        "profiles": {"outage": profile},
        "controls": 1,
        "repeats": 1,
        "limits": {"duration": "1m"},
    } | more


@pytest.fixture
def no_compiler(tmp_path):
    (folder := tmp_path / "bin").mkdir()
    for name in ("sh", "env", "git", "curl", "grep", "sleep"):
        (folder / name).symlink_to(shutil.which(name))
    return {"PATH": str(folder), "XDG_CACHE_HOME": str(tmp_path / "cold")}


@pytest.mark.slow
def test_every_format_gives_both_times_and_a_replay_keeps_the_clock(lab):
    done = lab.cli("run", lab.campaign(campaign()), "--clock", "skip", "--out", "out")
    assert done.returncode == 0, done.stdout
    assert re.search(rf"outage \({BOTH_TIMES}\)", done.stderr)
    assert re.search(r"control \([\d.]+m?s\)", done.stderr)
    reports = [(lab.folder / "out" / name).read_text() for name in ("summary.md", "report.html", "junit.xml")]
    for text in (done.stdout, *reports):
        assert re.search(f"2 trials, {BOTH_TIMES}", text.replace("\\", ""))
    [probe] = probes(json.loads((lab.folder / "out/result.json").read_text()))
    replayed = lab.cli("replay", probe["id"])
    assert re.search(rf"Took +{BOTH_TIMES}", replayed.stdout)
    assert re.search(r"1h00m later\n1:00:0\d\.\d{3} +llm", replayed.stdout)
    assert "Changed since then" not in replayed.stderr


@pytest.mark.slow
def test_a_resumed_run_keeps_the_clock_that_it_was_given(lab):
    stopped = lab.run(campaign(limits={"trials": 1}), "--clock", "skip", exit_code=3)
    resumed = lab.run(campaign(), "--resume")
    assert (resumed["run"], resumed["clock_override"]) == (stopped["run"], "skip")
    assert probes(resumed)[0]["skipped_ms"] > 3_500_000


@pytest.mark.slow
def test_a_run_resumes_and_a_trial_replays_on_the_other_clock(lab):
    stopped = lab.run(campaign("0.1", BLIP, limits={"trials": 1}), exit_code=3)
    resumed = lab.run(campaign("0.1", BLIP, clock="skip"), "--resume")
    assert (resumed["run"], [each["clock"] for each in resumed["trials"]]) == (
        stopped["run"],
        ["real", "skip"],
    )
    control, probe = (each["id"] for each in resumed["trials"])
    assert lab.json("replay", control)["clock"] == "real"
    again = lab.json("replay", probe, "--clock", "real")
    assert (again["clock"], again["skipped_ms"], again["changed_pins"]) == ("real", 0, [])


@pytest.mark.slow
def test_the_other_clock_changes_no_pin_baseline_lesson_or_reflex(lab):
    content = campaign(
        "0.05", {"faults": [{"kind": "http_error", "status": 503, "times": {"sweep": [1, 2]}}]}
    )
    real = lab.run(content)
    recorded = lab.cli("baseline", "campaign.yaml", "--file", "b.json", "--trials", "10", "--clock", "skip")
    assert "--baseline b.json --clock skip" in recorded.stderr
    skipped = lab.run(content | {"clock": "skip"})
    assert {each["clock"] for each in skipped["trials"]} == {"skip"}
    for key, field in (("reflexes", "reflex_id"), ("lessons", "lesson_id"), ("contracts", "hash")):
        assert [each[field] for each in skipped[key]] == [each[field] for each in real[key]] != []
    assert skipped["pins"] == real["pins"]
    assert lab.json("compare", real["run"], skipped["run"])["changed_pins"] == []
    assert lab.run(content, "--baseline", "b.json")["gate"]["changed_pins"] == []


@pytest.mark.slow
def test_a_recording_serves_the_other_clock(lab):
    with serving(lambda request: (200, '{"choices": [{"message": {"content": "Paris"}}]}')) as api:
        content = campaign(
            services={"llm": {"url": api.url, "replay": "all", "cassette": "llm.json"}}, profiles={}
        )
        lab.run(content)
    [trial] = lab.run(content | {"clock": "skip"})["trials"]
    assert (trial["verdict"], trial["basis"], trial["clock"]) == ("pass", "replayed", "skip")


@pytest.mark.slow
def test_with_no_compiler_a_run_says_so_first_and_once_and_goes_on(lab, no_compiler):
    done = lab.cli("run", lab.campaign(campaign("0.1", BLIP, clock="skip")), env=no_compiler)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.match("Waits will take their real time. .* C compiler .* Install", done.stderr)
    assert done.stderr.count("needs a C compiler") == 1
    assert "2 trials waited in real time: Skipping time needs a C compiler" in done.stdout
    assert "agent time" not in done.stdout
    [note] = lab.json("doctor", "campaign.yaml", env=no_compiler)["problems"]
    assert (note["code"], "apt install gcc" in note["fix"]) == ("cannot_skip", True)


@pytest.mark.slow
def test_the_doctor_suggests_skipping_for_long_faults_as_the_machine_allows(lab, no_compiler):
    file = lab.campaign(campaign())
    [note] = lab.json("doctor", file, env=no_compiler)["problems"]
    assert (note["code"], "apt install gcc" in note["fix"]) == ("long_waits", True)
    [note] = lab.json("doctor", file)["problems"]
    assert note["fix"].startswith("Set `clock: skip`")
    assert lab.json("doctor", lab.campaign(campaign(profile=BLIP)))["problems"] == []


@pytest.mark.slow
def test_the_doctor_says_what_it_skipped_and_why_not_more(lab):
    agent = {"command": f"sleep 3600; env -i /bin/sleep 0.6; {ASK}", "timeout": "2h"}
    done = lab.cli("doctor", lab.campaign(campaign(agent=agent)), "--clock", "skip")
    assert re.match(f"PASS after {BOTH_TIMES}", done.stdout)
    assert "The clock skipped 1h00m of waiting." in done.stdout
    assert re.search("Note: The trial waited in real time: .*sleep", done.stdout)


def test_an_unknown_clock_is_refused(lab):
    with pytest.raises(HardknockError, match="no clock 'fast'"):
        run_campaign(lab.campaign(campaign()), out=lab.folder / "out", clock="fast")


def test_guard_never_skips(lab):
    file = lab.campaign({"clock": "skip", "agent": {"command": "true"}})
    script = 'grep -c libhkclock /proc/$$/maps; env | grep -c "^HK.*CLOCK\\|libhkclock"; true'
    assert lab.cli("guard", file, "--", "sh", "-c", script).stdout.split() == ["0", "0"]
