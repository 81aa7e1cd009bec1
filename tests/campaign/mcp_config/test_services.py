"""How the servers of an `mcp_config` join a campaign."""

import json
import pickle
import tarfile

import pytest
import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.cluster.bundle import pack
from hardknock_chaos.cluster.mcp_files import without_keys
from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from hardknock_chaos.errors import CampaignError
from hardknock_chaos.scheduler.pins.present import own_output_of

KEY = "q7Zr2mXv91Lp"


def load(lab, servers, agent=(), **keys):
    lab.write(".mcp.json", json.dumps({"mcpServers": servers}))
    agent = {"command": "true", "mcp_config": ".mcp.json", **dict(agent)}
    return load_campaign(lab.campaign({"workspace": ".", "agent": agent, **keys}))


def test_an_entry_with_no_form_adds_options_and_a_profile_may_name_any_server(lab):
    lab.write(".env", "HOST=crm.example")
    campaign = load(
        lab,
        {"crm": {"url": "https://${HOST}/mcp?read_only=true"}, "files": {"command": "x"}},
        {"env_file": ".env"},
        services={"crm": {"safe_to_repeat": [{"tool": "get"}]}},
        profiles={"p": {"faults": [{"kind": "tool_error", "service": "files"}]}},
    )
    crm = campaign.services["crm"]
    assert crm.resolved_address() == "https://crm.example/mcp?read_only=true"
    assert (crm.protocol, crm.safe_to_repeat[0].tool, campaign.services["files"].form) == (
        "mcp",
        "get",
        "stdio",
    )


def test_servers_of_one_name_share_a_service_only_if_they_are_the_same(lab):
    lab.write("other.json", json.dumps({"servers": {"a": {"command": "x"}, "b": {"command": "z"}}}))
    servers = {
        "a": {"command": "x"},
        "b": {"command": "y"},
        "llm": {"command": "x"},
        "mine": {"command": "x"},
    }
    declared = {"llm": {"script": [{"say": "hi"}]}, "mine": {"stdio": "own"}}
    campaign = load(lab, servers, {"mcp_config": [".mcp.json", "other.json"]}, services=declared)
    first, second = (each.services for each in campaign.mcp_files)
    assert (list(first.values()), second) == (["a", "b", "llm-2", "mine"], {"a": "a", "b": "b-2"})
    assert campaign.services["mine"].stdio == "own"


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ({"mcp_config": "none.json"}, "none.json does not exist"),
        ({"mcp_config": "../out.json"}, "is not in the workspace or your home"),
        ({"mcp_config": "~/.cursor/mcp.json", "pass_env": ["HOME"]}, "the agent is given a HOME"),
    ],
)
def test_a_file_that_the_agent_cannot_be_given_is_refused(lab, monkeypatch, agent, said):
    monkeypatch.setenv("HOME", str(lab.write("../home/.cursor/mcp.json", "{}").resolve().parents[1]))
    lab.write("../out.json", "{}")
    with pytest.raises(CampaignError, match=said) as raised:
        load(lab, {}, agent, services={"files": {"safe_to_repeat": []}})
    assert len(raised.value.problems) == 1


def test_a_misspelt_server_is_pointed_out(lab):
    with pytest.raises(CampaignError, match=r"is no enabled server.*\n.*Did you mean 'files'") as raised:
        load(lab, {"files": {"command": "x"}}, services={"filez": {"safe_to_repeat": []}})
    assert len(raised.value.problems) == 1


def test_no_key_is_sent_to_a_cluster_or_printed(lab, tmp_path):
    servers = {"keyed": {"command": "x", "args": ["--token", KEY]}, "plain": {"command": "x"}}
    campaign = load(lab, servers, {"command": 'agent "$HK_CAMPAIGN_DIR/.mcp.json"'})
    bundle, _ = pack(campaign, trio.run(take_snapshot, None), own_output_of(campaign, []), tmp_path)
    with tarfile.open(tmp_path / "files") as archive:
        assert not any(name.endswith(".mcp.json") for name in archive.getnames())
    assert KEY.encode() in pickle.dumps(campaign)
    assert KEY not in f"{bundle.campaign} {campaign!r} {campaign.model_dump()}"
    sent = without_keys(campaign).services
    assert [name for name, each in sent.items() if each.configured.lacks_keys] == ["keyed"]
