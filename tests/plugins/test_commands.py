"""Plugins as the commands meet them."""

import re
import subprocess
import sys

import pytest
import trio
import yaml

from hardknock_chaos import plugins
from hardknock_chaos.history import Fired
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.reflexes.registry import STRATEGIES
from tests.docs.pages import code_blocks
from tests.plugins.parts import CAMPAIGN, EXAMPLE, declare, with_example
from tests.scheduler.parts import SLIGHT, campaign
from tests.support import ROOT, probes
from tests.support.wire import open_wire

PAGE = ROOT / "docs/reference/plugins.md"
BROKEN = {
    f"hardknock_chaos.{group}": {"odd": "odd_missing:Odd"} for group in ("faults", "reflexes", "protocols")
}


def test_the_page_shows_the_example_as_it_is_and_names_the_whole_interface():
    files = [EXAMPLE / "pyproject.toml", EXAMPLE / "campaign.yaml", *EXAMPLE.glob("hardknock_acme/[a-z]*.py")]
    shown = {block for language, block in code_blocks(PAGE) if language != "sh"}
    assert shown == {file.read_text() for file in files}
    assert [name for name in plugins.__all__ if not re.search(rf"`{name}\b", PAGE.read_text())] == []


def test_help_looks_for_no_plugin():
    command = [sys.executable, "-X", "importtime", "-m", "hardknock_chaos", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "hardknock_chaos.cli" in imported
    assert "hardknock_chaos.common.registry" not in imported


def test_a_campaign_is_told_which_of_its_plugins_are_broken_or_missing(lab, tmp_path):
    services = {"llm": {"start": "x", "protocol": "odd"}, "other": {"start": "x", "protocol": "acme"}}
    profiles = {name: {"kind": name, "service": "llm"} for name in ("odd", "locked")}
    file = lab.campaign(campaign(profiles=profiles, services=services))
    done = lab.cli("plan", file, env=declare(tmp_path / "site", "odd-package", BROKEN))
    said = " ".join(done.stderr.split())
    assert done.returncode == 2
    for words in (
        "the fault 'odd' of odd-package 1.0",
        "the protocol 'odd' of odd-package 1.0",
        "kind 'locked'",
    ):
        assert words in said
    assert "unknown protocol 'acme'" in said
    assert said.count("install that plugin's package") == said.count("uninstall odd-package") == 2


def test_a_campaign_that_uses_no_plugin_runs_and_pins_none(lab, tmp_path):
    with_example(tmp_path / "site")
    file = lab.campaign(campaign(profiles={"slow": SLIGHT}, services={"llm": {"script": [{"say": "done"}]}}))
    done = lab.cli("run", file, "--json", env=declare(tmp_path / "site", "odd-package", BROKEN))
    assert done.returncode == 0, done.stderr
    assert "plugins" not in yaml.safe_load(done.stdout)["pins"]
    assert re.findall(r"left out of this run: the (\w+) 'odd'", done.stderr) == ["reflex", "protocol"]


def test_a_plugins_field_declares_its_ladder_ordered(lab, tmp_path):
    file = lab.campaign(CAMPAIGN.replace("[1, 2, 3, 4]", "[4, 1]"))
    done = lab.cli("plan", file, env=with_example(tmp_path / "site"))
    assert (done.returncode, "the levels of `ahead` fall" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_resume_and_the_gate_notice_a_recognised_protocol_that_changed_or_went(lab, tmp_path):
    keys = yaml.safe_load(CAMPAIGN.replace(", protocol: acme", "")) | {"controls": 1, "repeats": 1}
    keys["profiles"] = {"slow": {"faults": [{"kind": "latency", "delay": "1ms"}]}}
    file, site, pin = lab.campaign(keys), tmp_path / "site", "plugins.protocols.acme"
    lab.json("baseline", file, "--file", tmp_path / "b.json", env=with_example(site))
    for env, now in ((with_example(site, "2.0"), "hardknock-acme 2.0"), ({}, "not installed")):
        gate = lab.json("run", file, "--baseline", tmp_path / "b.json", env=env)["gate"]
        assert gate["changed_pins"] == [{"pin": pin, "before": "hardknock-acme 1.0", "after": now}]

    lab.json("run", lab.campaign(keys | {"limits": {"trials": 1}}), env=with_example(site), exit_code=3)
    lab.campaign(keys)
    for env in (with_example(site, "2.0"), {}):
        done = lab.cli("run", file, "--resume", env=env)
        assert (done.returncode, f"has changed since: {pin}" in done.stderr) == (2, True)
    lab.json("run", file, "--resume", env=with_example(site))


def with_a_bug(lab, site, file, old, new):
    """The example's campaign at one failing level, run with an edit to one file of the plugin."""
    env, path = with_example(site), site / "hardknock_acme" / file
    path.write_text(path.read_text().replace(old, new))
    text = CAMPAIGN.replace("{search: [1, 2, 3, 4]}", "3") + "controls: 1\nrepeats: 1\n"
    return yaml.safe_load(lab.cli("run", lab.campaign(text), "--json", env=env).stdout)


@pytest.mark.slow
def test_a_fault_that_raises_is_named_and_is_not_held_against_the_agent(lab, tmp_path):
    result = with_a_bug(lab, tmp_path / "site", "locked.py", "call.attempt > self.ahead", "1 / 0")
    assert {(trial["verdict"], trial["reason"]) for trial in probes(result)} == {
        ("error", "The plugin hardknock-acme 1.0 failed: ZeroDivisionError('division by zero')")
    }


@pytest.mark.slow
def test_a_fault_that_answers_200_spoils_an_attempt_and_its_broken_words_lose_no_report(lab, tmp_path):
    env, path = with_example(tmp_path / "site"), tmp_path / "site/hardknock_acme/locked.py"
    words = "\n    @staticmethod\n    def in_words(unsaid):\n        return unsaid.pop('nothing')\n"
    path.write_text(path.read_text().replace("ErrorSpec(423)", "ErrorSpec(200)") + words)
    text = CAMPAIGN.replace("> stock.txt &&", "> stock.txt && ! grep -q acme_code stock.txt &&")
    text = text.replace("search: [1, 2, 3, 4]", "sweep: [2, 3]") + "controls: 1\nrepeats: 1\n"
    result = lab.json("run", lab.campaign(text), env=env)
    assert [(each["holds_up_to"], each["breaks_at"]) for each in result["envelopes"]] == [(2, 3)]
    assert "locked (ahead" in lab.cli("show", "last", env=env).stdout
    done = lab.cli("replay", probes(result)[0]["id"])
    assert (done.returncode, "faults.locked of hardknock-acme 1.0" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [("attempts[-1].status == 423", "1 / 0"), pytest.param("int = 10", "int", marks=pytest.mark.slow)],
)
def test_a_reflex_that_raises_costs_only_its_proposal(lab, tmp_path, old, new):
    result = with_a_bug(lab, tmp_path / "site", "wait_for_lock.py", old, new)
    assert (result["exit_code"], result["reflexes"]) == (0, [])
    assert [trial["verdict"] for trial in probes(result)] == ["fail"]
    [text] = (each["text"] for each in result["caveats"] if each["code"] == "plugin_failed")
    assert "'wait_for_lock' of hardknock-acme 1.0 raised" in text


@pytest.mark.parametrize(
    ("effect", "stream", "trigger"),
    [
        (plugins.Cut("cut", 1), True, "STREAM_CUT"),
        (plugins.FallSilent("silent", 1), True, "STREAM_STALLED"),
        (plugins.FallSilent("silent", 0), False, "NO_REPLY"),
        (plugins.Garble("garbled", lambda _: b"{"), False, "CORRUPT_REPLY"),
    ],
)
async def test_a_built_in_reflex_is_proposed_for_any_fault_with_its_effect(
    monkeypatch, effect, stream, trigger
):
    class Odd(plugins.Fault):
        def strike(self, call, context):
            return effect

    monkeypatch.setattr("tests.support.wire.fault", lambda: Odd(kind="odd", service="api"))
    body = {"model": "m", "messages": [], "stream": stream}
    async with open_wire({}, script=[Turn("One two three")]) as wire:
        peer = await wire.connect()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(peer.request, "POST", "/v1/chat/completions", body)
            await wire.until(Fired)
            if isinstance(effect, plugins.FallSilent):
                nursery.cancel_scope.cancel()
        await peer.close()
        await wire.exchanges()
    found = [
        each.trigger for strategy in STRATEGIES.usable.values() for each in strategy.symptoms(wire.history)
    ]
    assert trigger in found
