import json
import subprocess

import pytest

from hardknock_chaos.analysis.changes import changes_between
from hardknock_chaos.campaign.hashes import settings_hashes
from hardknock_chaos.campaign.loading.loader import load_text
from hardknock_chaos.reports.wording.changes import change_text
from hardknock_chaos.results.changes import Inputs
from hardknock_chaos.results.pins import pin_changes
from hardknock_chaos.scheduler.changes.values import values_of
from tests.support.lab import Lab

PROMPT = "Read the ticket with care. " * 30 + "Never refund more than ten euros. " + "Be polite. " * 30
CAMPAIGN = f"""
agent: {{command: ./agent, env: {{ATTEMPTS: 6}}}}
task: {{prompt: {PROMPT}, checks: ["true"]}}
services: {{llm: {{script: [{{say: Done.}}]}}}}
profiles:
  outage: {{faults: [{{kind: http_error, status: 503, times: 2}}]}}
"""


def changed(tmp_path, before, after):
    old, new = (load_text(text, tmp_path / "campaign.yaml") for text in (before, after))
    pins = pin_changes(*({"settings": settings_hashes(each)} for each in (old, new)))
    found = changes_between(pins, *(Inputs(values=values_of(each)) for each in (old, new)))
    return list(map(change_text, found.items))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("ATTEMPTS: 6", "ATTEMPTS: 1", ["agent.env.ATTEMPTS: 6 -> 1"]),
        (
            "ATTEMPTS: 6",
            "MODE: fast",
            ["agent.env.ATTEMPTS: 6 -> not set", "agent.env.MODE: not set -> fast"],
        ),
        ("ten", "fifty", ["task.prompt: ...more than ten euros. Be... -> ...more than fifty euros. Be..."]),
        ("times: 2", "times: 3", ["profiles.outage.faults: ...503, times: 2}] -> ...503, times: 3}]"]),
        (
            "profiles:",
            "profiles:\n  slow: {faults: [{kind: rate_limit}]}",
            ["profiles.slow (new in this run)"],
        ),
        ("profiles:", "limits: {concurrency: 9}\nprofiles:", ["limits.concurrency: not set -> 9"]),
        (
            "agent: {command: ./agent, env: {ATTEMPTS: 6}}",
            "agents: {agent: {command: ./agent, env: {ATTEMPTS: '6'}}}",
            [],
        ),
        ("ATTEMPTS: 6}", "ATTEMPTS: 6}, timeout: 10m", []),
    ],
)
def test_a_change_is_spelt_as_the_campaign_spells_it(tmp_path, old, new, said):
    assert changed(tmp_path, CAMPAIGN, CAMPAIGN.replace(old, new)) == said


@pytest.mark.parametrize(
    "part",
    [
        "env: {OPENAI_API_KEY: SECRET}",
        "env: {DB_PASSWORD: my SECRET words}",
        "env: {A: 'echo SECRET', SERVICE_TOKEN: SECRET}",
        "env: {DATABASE: 'postgres://app:SECRET@localhost/db'}",
        "env: {HOOK: 'https://hooks.example/services/SECRETSECRET'}",
        "env: {X: SECRETSECRETSECRET}",
        """start: 'curl -H "Authorization: Bearer SECRET" localhost'""",
        "start: curl -u admin:SECRET localhost",
        "start: TOKEN=SECRET ./serve",
        "start: export DB_PASS='my SECRET words'; ./serve",
        "start: [serve, --password, SECRET]",
        "start: [serve, --api-key=SECRET]",
        """env: {CONFIG: '{"apiKey": "SECRET"}'}""",
        "home_files: {.pgpass: 'localhost:5432:db:app:SECRET'}",
    ],
)
def test_no_secret_is_among_the_values(tmp_path, part):
    text = f"agent:\n  command: ./agent\n  {part.replace('SECRET', 'hunter2x9Qz')}"
    assert "hunter2" not in json.dumps(values_of(load_text(text, tmp_path / "campaign.yaml")))


def test_a_profile_that_one_run_left_out_is_no_change():
    inputs = Inputs(values={"profiles.outage.faults": "[{kind: http_error}]"})
    pins = pin_changes({"settings": {"profiles.outage": "1"}}, {"settings": {"services.files": "1"}})
    assert list(map(change_text, changes_between(pins, inputs, inputs).items)) == [
        "services.files (new in this run)"
    ]


def test_without_values_the_pins_say_what_they_can_and_the_machine_comes_last():
    def pins(mark):
        return {
            "versions": {"os": f"Linux {mark}"},
            "commit": mark,
            "models": {"gpt": [f"gpt-{mark}"]},
            "settings": {"agents.naive": mark},
            "graders": {"task": mark},
            "variables": {"agents.naive.MODE": mark},
        }

    assert list(map(change_text, changes_between(pin_changes(pins("1"), pins("2"))).items)) == [
        "agents.naive (changed)",
        "$MODE of naive: 1 -> 2",
        "the model that answered for gpt: gpt-1 -> gpt-2",
        "the files of the task (changed)",
        "os: Linux 1 -> Linux 2",
    ]


def test_a_rotated_key_is_a_change_with_no_values(tmp_path):
    text = "agent: {command: ./agent, env: {OPENAI_API_KEY: sk-%s}}"
    assert changed(tmp_path, text % ("a1" * 12), text % ("b2" * 12)) == ["agent (changed)"]


@pytest.mark.slow
def test_a_candidates_hypothesis_is_redacted(lab, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2x9Qz")
    candidate = {"hypothesis": "It needs hunter2x9Qz", "env": {"A": "1"}}
    result = lab.run({"agent": {"command": "true"}, "controls": 1, "candidates": {"fix": candidate}})
    assert result["candidates"][0]["hypothesis"] == "It needs [redacted]"
    assert "hunter2" not in json.dumps(result)


def git(lab, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=lab.folder, text=True).strip()


def commit(lab, subject):
    git(lab, "add", "--all")
    git(lab, "commit", "--quiet", "--allow-empty", "--message", subject)
    return git(lab, "rev-parse", "HEAD")[:7]


def project(lab):
    lab.write(".gitignore", "reports\n.hardknock-chaos\nclone\n")
    lab.write("agent.sh", ". ./lib/retry.sh")
    lab.write("lib/retry.sh", "true")
    for number in range(60):
        lab.write(f"docs/{number}.md", "A page.")
    lab.campaign(
        {"workspace": ".", "agent": {"command": "sh agent.sh", "env": {"ATTEMPTS": 6}}, "controls": 1}
    )
    git(lab, "init", "--quiet")
    commit(lab, "Start")


def edit(lab):
    file = lab.folder / "campaign.yaml"
    file.write_text(file.read_text().replace("ATTEMPTS: 6", "ATTEMPTS: 1"))
    lab.write("lib/retry.sh", "true # once")
    lab.write("docs/7.md", "Another page.")


def gate(lab, **options):
    done = lab.cli("run", "campaign.yaml", "--baseline", "b.json", "--out", "reports", **options)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.partition("Changed since the baseline:\n")[2].partition("\n\n")[0].splitlines()
    return [" ".join(line.split()) for line in lines]


BASELINE = ("baseline", "campaign.yaml", "--file", "b.json", "--trials", "10")


@pytest.mark.slow
def test_a_night_names_the_values_files_and_commits_even_in_a_shallow_clone(lab):
    project(lab)
    lab.write("agent.sh", ". ./lib/retry.sh # edited before the baseline")
    lab.json(*BASELINE)
    added = commit(lab, "Add the baseline")
    edit(lab)
    edited = commit(lab, "Retry `less`")
    empty = commit(lab, "Do nothing")
    git(lab, "clone", "--quiet", "--depth=1", f"file://{lab.folder}", "clone")
    lab.write("notes.txt", "New.")
    of_the_agent = ["Agent agent.env.ATTEMPTS: 6 -> 1", "lib/retry.sh (changed)"]
    assert gate(lab) == [
        *of_the_agent,
        "Workspace docs/7.md (changed)",
        "notes.txt (new in this run)",
        f"Commits {edited} Retry `less`",
        f"{empty} Do nothing",
        f"{added} Add the baseline",
        "not committed: notes.txt",
    ]
    assert r"Retry \`less\`" in (lab.folder / "reports/summary.md").read_text()
    assert git(lab, "status", "--short") == "?? notes.txt"
    assert gate(Lab(lab.folder / "clone", lab.forker)) == [
        *of_the_agent,
        "Workspace files in docs/ (changed)",
        "Commits not known in a shallow clone: give actions/checkout `fetch-depth: 0`",
    ]


@pytest.mark.slow
def test_no_value_is_kept_of_a_campaign_that_git_ignores(lab):
    lab.write(".gitignore", "campaign.yaml\nreports\n.hardknock-chaos\n")
    lab.campaign({"agent": {"command": "true -phunter2", "env": {"ATTEMPTS": 6}}, "controls": 1})
    git(lab, "init", "--quiet")
    commit(lab, "Start")
    lab.json(*BASELINE)
    assert "hunter2" not in (lab.folder / "b.json").read_text()
    file = lab.folder / "campaign.yaml"
    file.write_text(file.read_text().replace("ATTEMPTS: 6", "ATTEMPTS: 1"))
    assert gate(lab) == ["Agent agents.agent (changed)"]
    assert "hunter2" not in (lab.folder / "reports/result.json").read_text()


@pytest.mark.slow
def test_git_tells_what_an_old_baseline_did_not_keep(lab):
    project(lab)
    lab.json(*BASELINE)
    old = json.loads((lab.folder / "b.json").read_text())
    del old["inputs"]
    old["pins"]["commit"] = "1" * 40  # As after a squash merge.
    lab.write("b.json", json.dumps(old))
    commit(lab, "Add the baseline")
    edit(lab)
    edited = commit(lab, "Retry less")
    assert gate(lab)[:5] == [
        "Agent agent.env.ATTEMPTS: 6 -> 1",
        "lib/retry.sh (changed)",
        "Workspace docs/7.md (changed)",
        f"Commits {edited} Retry less",
        "counted from the commit that last edited the baseline",
    ]


@pytest.mark.slow
def test_committing_a_baseline_does_not_change_the_next_one(lab):
    git(lab, "init", "--quiet")
    commit(lab, "Start")
    lab.campaign({"agent": {"command": "true"}})
    lab.json(*BASELINE)
    commit(lab, "Add the baseline")
    first = json.loads((lab.folder / "b.json").read_text())["inputs"]
    lab.json(*BASELINE)
    assert json.loads((lab.folder / "b.json").read_text())["inputs"] == first


@pytest.mark.slow
def test_a_run_says_what_got_worse_since_the_last_one(lab):
    def run(attempts):
        call = 'curl -fsS "$HK_LLM_URL/chat/completions" -d \'{"model": "m", "messages": []}\''
        agent = {"command": f"for _ in $(seq $ATTEMPTS); do {call} && exit; done; exit 1"}
        return lab.run(
            {
                "agent": agent | {"env": {"ATTEMPTS": attempts}},
                "services": {"llm": {"script": [{"say": "Done."}]}},
                "profiles": {"outage": {"faults": [{"kind": "http_error", "status": 503, "times": 1}]}},
                "controls": 1,
                "repeats": 2,
            }
        )

    first, second = run(2), run(1)
    assert (first["since"], second["since"]["run"]) == (None, first["run"])
    lab.cli("report", "last", "--out", "again")
    texts = [(lab.folder / "again" / name).read_text() for name in ("summary.md", "report.html")]
    for text in (*texts, lab.cli("show", "last").stdout):
        assert "What got worse since the last run" in text
        assert "2/2 passed then, 0/2 passed now" in text and "may be chance" in text
        assert "agent.env.ATTEMPTS: 2 -" in text
    assert "agent.env.ATTEMPTS: 1 -> 2" in lab.cli("compare", second["run"], first["run"]).stdout
