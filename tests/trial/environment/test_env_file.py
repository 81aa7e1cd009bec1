"""A .env file in a trial, and a replay on a machine that has neither it nor the variables."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.recorded import restored
from hardknock_chaos.cluster.env_files import with_own_secrets, without_secrets
from hardknock_chaos.errors import CampaignError, UsageError
from hardknock_chaos.redaction.sensitivity import label_of
from hardknock_chaos.redaction.variables import url_without_secrets
from hardknock_chaos.results.pins import pin_changes
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.environment.stored import StoredVariables
from tests.support.lab import Lab
from tests.support.servers import serving

KEY, RANDOM = "sk-live4f9a8b7c6d5e4f3a2b1c0d", "9f8e7d6c5b4a39281706f5e4d3c2"
AGENT = """
    import json, os, urllib.request
    from dotenv import dotenv_values, load_dotenv

    load_dotenv(".env", override=True)
    env = dotenv_values(".env")
    assert env["BROKER"].endswith("@queue.example:6379/1") and env["TOKEN_MINUTES"] == "60"
    assert os.path.exists(os.environ["DATA"] + "/orders.txt")
    assert os.environ["DOCS"].endswith("storefront-graphql/v2") and os.environ["EMPTY"] == ""
    said = [env["STAGE"], env["STYLE_KEY"], env["ASSISTANT"], env["MODEL"], os.environ["TENANT"]]
    headers = {"Authorization": "Bearer " + env["SHOP"], "x-api-key": env["OPENAI_API_KEY"]}
    prompt = " ".join([*said, "margarethe", "xterm-256color"])
    body = json.dumps({"model": env["MODEL"], "prompt": prompt}).encode()
    urllib.request.urlopen(urllib.request.Request(env["SHOP_URL"] + "/orders", body, headers))
    print(env["STAGE"], env["OPENAI_API_KEY"], "margarethe")
"""


def on_disk(secret, *folders):
    files = (each for folder in folders for each in Path(folder).rglob("*"))
    plain = (each for each in files if each.is_file() and not each.is_symlink())
    return [each.name for each in plain if secret.encode() in each.read_bytes()]


@pytest.mark.slow
def test_a_recording_gates_a_clone_with_no_variable_and_no_file(lab, monkeypatch, tmp_path_factory):
    session = {
        "USER": "margarethe",
        "TERM": "xterm-256color",
        "BASH_FUNC_f%%": "() { :\n}",
        "OLDPWD": f"{lab.folder}/gone",
    }
    own = {"TENANT": "tenant-of-mine", "DATA": str(lab.folder / "data"), "EMPTY": ""}
    own |= {"DOCS": "https://docs.example/storefront-graphql/v2"}
    for name, value in (session | own).items():
        monkeypatch.setenv(name, value)
    lab.write("agent.py", AGENT)
    lab.write("data/orders.txt", "7")
    (lab.folder / "gone").mkdir()
    with serving(lambda request: (200, "{}")) as server:
        settings = f"""
            SHOP_URL={server.url}/v1
            OPENAI_API_KEY={KEY}
            SHOP=let-me-in-please
            UNUSED={RANDOM}
            ASSISTANT=asst{RANDOM[::-1]}
            STYLE_KEY=careful-clerk
            BROKER=redis://:hunter2hunter@queue.example:6379/1
            TOKEN_MINUTES=60
            STAGE=blue-green
            MODEL=acme-1
        """
        lab.write(".env", settings)
        agent = {"command": [sys.executable, "agent.py"], "env_file": ".env", "pass_env": [*session, *own]}
        shop = {"url": "${SHOP_URL}", "replay": "all", "cassette": "k.json"}
        slow = {"faults": [{"kind": "latency", "delay": "1ms"}]}
        content = {"workspace": ".", "agent": agent, "services": {"shop": shop}, "controls": 1}
        recorded = lab.run(content)
        assert server.seen[0].headers["x-api-key"] == KEY
    stored = lab.stored(recorded["trials"][0]["id"]).artifacts
    assert (stored.stdout, stored.patch) == (b"blue-green [redacted] margarethe\n", b"")
    cassette = (lab.folder / "k.json").read_text()
    secrets = [KEY, RANDOM, "let-me-in", "careful-clerk", "hunter2", "tenant-of-mine", str(lab.folder)]
    assert [each for each in secrets if each in cassette] == []
    assert on_disk(KEY, lab.folder, os.environ["XDG_CACHE_HOME"]) == [".env"]

    agent["pass_env"], shop["replay"] = list(own), "strict"
    content |= {"profiles": {"slow": slow}, "repeats": 1}
    with_all = lab.run(content)
    clone = Lab(tmp_path_factory.mktemp("clone"))
    shutil.copytree(lab.folder, clone.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".env"))
    for name in session | own:
        monkeypatch.delenv(name)
    with_none = clone.run(content)
    assert {trial["verdict"] for trial in with_none["trials"]} == {"pass"}
    for pin in ("variables", "tree", "settings", "code"):
        assert with_none["pins"][pin] == with_all["pins"][pin]

    clone.write(".env", settings.replace("acme-1", "acme-2"))
    changed = clone.run(content, exit_code=3)
    assert changed["pins"]["variables"]["agents.agent.MODEL"] == "acme-2"
    assert "strayed" in changed["trials"][0]["reason"]


@pytest.mark.parametrize("live", [{"url": "http://127.0.0.1:1"}, {"program": "git"}, None])
def test_no_stand_in_is_given_where_it_could_reach_a_real_service(lab, live):
    lab.write("k.json", json.dumps({"format": 2, "variables": {"agent": {"LOST_KEY": "[redacted]"}}}))
    shop = {"url": "http://127.0.0.1:1", "replay": "strict", "cassette": "k.json"}
    content = {"agent": {"command": "x", "pass_env": ["LOST_KEY"]}, "services": {"shop": shop}}
    assert "dummy" in load_campaign(lab.campaign(content)).agents["agent"].passed()["LOST_KEY"]
    content["services"] |= {"other": live} if live else {"shop": shop | {"replay": "all"}}
    with pytest.raises(CampaignError, match="LOST_KEY is not set"):
        load_campaign(lab.campaign(content))


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_the_file_is_no_part_of_the_patch_unless_the_agent_changes_it(lab, isolation):
    if isolation == "sandbox" and subprocess.run("bwrap --dev-bind / / true", shell=True).returncode:
        pytest.skip("needs bubblewrap")
    lab.write("work/.env", f"# {KEY}\nMY_API_KEY={KEY}\nA=1\n")
    reads = f'. ./.env; [ "$A ${{#MY_API_KEY}}" = "1 {len(KEY)}" ]'
    commands = {"reads": reads, "appends": "echo B=2 >> .env", "replaces": "rm .env; echo B=2 > .env"}
    agents = {name: {"command": command, "env_file": "work/.env"} for name, command in commands.items()}
    content = {"workspace": "work", "agents": agents, "task": {"forbid": [{"change": ".env"}]}}
    result = lab.run(content | {"controls": 2, "isolation": isolation})
    verdicts = {(trial["agent"], trial["verdict"]) for trial in result["trials"]}
    assert verdicts == {("reads", "pass"), ("appends", "fail"), ("replaces", "fail")}
    assert on_disk(KEY, os.environ["XDG_CACHE_HOME"]) == []


@pytest.mark.parametrize("after", ["A=2", "A=1\nB=", "", "A=1\nDB=postgres://me:pw@other/shop"])
def test_any_edit_of_a_setting_changes_the_pins(lab, after):
    def pins(text):
        lab.write(".env", f"DB=postgres://me:pw@db/shop\n{text}")
        campaign = load_campaign(lab.campaign({"agent": {"command": "x", "env_file": ".env"}}))
        return {"variables": StoredVariables(campaign).pins(campaign.agents["agent"])}

    assert pin_changes(pins("A=1"), pins(after))
    assert not pin_changes(pins("A=1"), pins("A='1' # note\nDB=postgres://me:rotated@db/shop"))


def test_only_the_secrets_of_a_file_are_hidden_or_kept_from_workers(lab, monkeypatch):
    plain = {"STAGE": "PRODUCTION", "USER_OF_DB": "postgres", "TOKEN_EXPIRE_MINUTES": "52560000", "A_KEY": ""}
    lines = [f"{name}={value}" for name, value in plain.items()]
    lab.write(".env", "\n".join([*lines, f"SHOP={KEY}", "BROKER=redis://:hunter2hunter@queue/1"]))
    campaign = load_campaign(lab.campaign({"agent": {"command": "x", "env_file": ".env"}}))
    redact, values = redactor_for(campaign).text, campaign.agents["agent"].from_host()
    hidden = {"SHOP": "[redacted]", "BROKER": "redis://:[redacted]@queue/1"}
    assert {name: redact(value) for name, value in values.items()} == plain | hidden

    sent = without_secrets(campaign)
    assert [each for each in (KEY, "hunter2") if each.encode() in pickle.dumps(sent)] == []
    with pytest.raises(UsageError, match="SHOP is not set"):
        with_own_secrets(sent)
    for name in hidden:
        monkeypatch.setenv(name, "own")
    assert with_own_secrets(sent).agents["agent"].from_host() == plain | dict.fromkeys(hidden, "own")


@pytest.mark.parametrize(
    ("name", "url", "secret"),
    [
        ("DB", "postgres://shop:{}@db:5432/orders?sslmode=require", "pw"),
        ("SENTRY_DSN", "https://{}@sentry.example/42", "a1b2c3d4e5"),
        ("SEARCH", "https://mcp.example/mcp?tavilyApiKey={}&api-version=2024-10-21", "abc123"),
        ("NOTIFY", "https://hooks.example/services/{}/send", RANDOM),
        ("WEBHOOK", "https://hooks.example/hook/{}", "open-sesame"),
    ],
)
def test_a_url_loses_only_its_secret(name, url, secret):
    start, end = url.split("{}")
    kept = url_without_secrets(name, url.format(secret))
    assert kept.removeprefix(start).removesuffix(end).startswith("[redacted")
    assert (kept.endswith(end), secret in kept) == (True, False)


@pytest.mark.parametrize("source", ["env_file", "pass_env"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NOTIFY", "https://hooks.example/T1/{}"),
        ("WEBHOOK_URL", "http://hooks.example/{}"),
        ("WEATHER", "{}"),
    ],
)
def test_a_key_is_hidden_in_a_request_as_its_stand_in_is(lab, monkeypatch, source, name, value):
    def in_a_request(key):
        lab.write(".env", f"{name}={value.format(key)}" if source == "env_file" else "")
        if source == "pass_env":
            monkeypatch.setenv(name, value.format(key))
        agent = {"command": "x", source: ".env" if source == "env_file" else [name]}
        campaign = load_campaign(lab.campaign({"agent": agent}))
        return redactor_for(campaign).labelled(f"POST /send/{key}", label_of)

    recorded = in_a_request(RANDOM)
    assert RANDOM not in recorded
    assert in_a_request(restored(name, recorded.removeprefix("POST /send/"), lab.folder)) == recorded
