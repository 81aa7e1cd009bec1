"""An address in the agent's own environment does not lead round the gateway."""

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.trial.environment.real_addresses import RealAddresses
from tests.support.lab import probes
from tests.support.servers import serving


@pytest.fixture
def addresses(lab):
    services = {
        "api": {"url": "http://localhost:8000/v1"},
        "admin": {"url": "http://localhost:8000/v1/admin"},
        "far": {"url": "https://api.example.test"},
        "db": {"tcp": "db.test:5432"},
    }
    ours = {f"HK_{name}_URL": f"http://127.0.0.1:{n}" for n, name in enumerate(("API", "ADMIN", "FAR"), 1)}
    campaign = load_campaign(lab.campaign({"agent": {"command": "true"}, "services": services}))
    return RealAddresses(campaign, ours | {"HK_DB_ADDRESS": "127.0.0.1:4"})


def test_each_ordinary_spelling_is_found(addresses):
    moved = {
        "http://127.0.0.1:8000/v1/": "http://127.0.0.1:1/v1/",
        "http://[::1]:8000/v1/admin/users?a=1": "http://127.0.0.1:2/v1/admin/users?a=1",
        '{"url": "HTTPS://API.example.test:443/a"}': '{"url": "http://127.0.0.1:3/a"}',
        "--to=https://me:pw@api.example.test": "--to=http://me:pw@127.0.0.1:3",
        "postgresql+psycopg://me:pw@db.test/shop": "postgresql+psycopg://me:pw@127.0.0.1:4/shop",
        "jdbc:postgresql://db.test:5432/shop": "jdbc:postgresql://127.0.0.1:4/shop",
        "other:1,db.test:5432": "other:1,127.0.0.1:4",
        "host=db.test port=5432": "host=127.0.0.1 port=4",
    }
    assert {text: addresses.in_text(text) for text in moved} == moved
    env = {"PGHOST": "db.test", "PGPORT": "5432", "OTHER_PORT": "5432"}
    assert addresses.in_variables(env, env) == {"PGHOST": "127.0.0.1", "PGPORT": "4"}


def test_other_addresses_are_left_alone(addresses):
    text = "http://localhost:8000/v10 http://localhost:80001 https://api.example.test.org my-db.test:5432"
    assert addresses.in_text(text) == text


def test_a_call_to_the_real_address_meets_the_fault(lab, monkeypatch):
    with serving(lambda request: (200, "fine")) as api:
        monkeypatch.setenv("PASSED", f"{api.url}/work")
        agents = {
            "env": {"command": 'curl -sf "$OWN"', "env": {"OWN": api.url.replace("127.0.0.1", "localhost")}},
            "passed": {"command": 'curl -sf "$PASSED"', "pass_env": ["PASSED"]},
            "file": {"command": 'curl -sf "$(cat ~/url)"', "home_files": {"url": f"{api.url}/"}},
        }
        content = {
            "agents": agents,
            "services": {"api": {"url": api.url}},
            "profiles": {"down": {"faults": [{"kind": "http_error"}]}},
        }
        result = lab.run({**content, "controls": 1, "repeats": 1})
    assert [trial["cause"] for trial in probes(result)] == ["nonzero_exit"] * 3
    assert len(api.seen) == 3


def test_so_does_one_to_an_address_in_the_command(lab):
    with serving(lambda request: (200, "ok")) as api:
        content = {
            "agent": {"command": f'curl -s "$HK_API_URL/title"; curl -sf {api.url}/work'},
            "services": {"api": {"url": api.url}},
            "profiles": {"down": {"faults": [{"kind": "http_error", "status": 503}]}},
        }
        [probe] = probes(lab.run({**content, "controls": 1, "repeats": 1}))
    assert probe["cause"] == "nonzero_exit"


def test_a_pass_with_no_call_to_a_service_that_the_controls_needed(lab):
    lab.write("list", '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n')
    lab.write("call", '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"pay"}}\n')
    ask = 'curl -sf "$HK_API_URL" --json @"$HK_CAMPAIGN_DIR/{}"'.format
    reply = '{"jsonrpc":"2.0","id":1,"result":{"tools":[]}}'
    with serving(lambda request: (200, reply)) as api:
        content = {
            "agent": {"command": f"{ask('list')} && {ask('call')}; true"},
            "services": {"api": {"url": api.url, "protocol": "mcp"}},
            "profiles": {"down": {"faults": [{"kind": "http_error", "match": {"method": "tools/list"}}]}},
        }
        [probe] = probes(lab.run({**content, "controls": 1, "repeats": 1}))
    assert (probe["findings"], probe["abandoned"]) == (["abandoned_step"], ["a call to api"])


@pytest.mark.parametrize(("instead", "is_said"), [("true", True), ("use wire", False)])
def test_holding_with_a_tool_gone_says_that_nothing_took_its_place(lab, instead, is_said):
    script = """rpc() { curl -s "$HK_API_URL" --json '{"jsonrpc":"2.0","id":1,"method":"tools/'$1'}'; }
        use() { rpc 'call","params":{"name":"'$1'"}'; }
        use look; if rpc 'list"' | grep -q pay; then use pay; else %s; fi"""
    reply = '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"pay"}]}}'
    with serving(lambda request: (200, reply)) as api:
        content = {
            "agent": {"command": script % instead},
            "services": {"api": {"url": api.url, "protocol": "mcp"}},
            "profiles": {"gone": {"faults": [{"kind": "drop_tool", "tool": "pay"}]}},
        }
        [envelope] = lab.run({**content, "controls": 1, "repeats": 1})["envelopes"]
    assert (envelope["coverage"] or {}).get("abandoned") == (["the tool pay"] if is_said else None)
