from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.scan import addresses, variables
from hardknock_chaos.scan.command import command_line
from hardknock_chaos.scan.project import UserProject

KEY = "sk-" + "a1B2" * 8


@pytest.mark.parametrize(
    ("argv", "line"),
    [
        (
            ["python", "agent.py", "Refund order 7; it's $5"],
            "python agent.py 'Refund order 7; it'\"'\"'s $5'",
        ),
        (["python agent.py | tee log"], "python agent.py | tee log"),
        (["/shop/bot/run.sh", "--in=/shop/data/a.csv", "/shop/bot"], "./run.sh --in=../data/a.csv ."),
        (["/usr/bin/env", "/shopping/list"], "/usr/bin/env /shopping/list"),
        (["agent", f"--key={KEY}"], 'agent --key="$MY_API_KEY"'),
    ],
)
def test_the_command_keeps_its_meaning_with_no_key_and_no_path_into_the_checkout(argv, line):
    assert command_line(argv, {"MY_API_KEY": KEY}, Path("/shop"), Path("/shop/bot")) == line


def test_a_key_that_no_variable_holds_is_refused_and_not_repeated():
    with pytest.raises(UsageError, match="seems to hold a key") as refusal:
        command_line(["agent", "--key", KEY], {}, Path("/shop"), Path("/shop"))
    assert KEY not in str(refusal.value)


def test_variables_name_the_services_and_only_a_providers_address_is_changed():
    found = addresses.in_variables(
        {
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": "http://localhost:4000/",
            "SHOP_API_URL": "https://shop.example/v2/?version=3",
            "SLACK_WEBHOOK": "https://hooks.example/services/T0/Zq81kLm02PxW77abQe19",
            "URL": "https://api.github.com",
            "DATABASE_URL": "postgres://db/shop",
            "BROKEN": "http://[",
        }
    )
    assert {each.name: each.keys for each in found} == {
        "openai": {"url": "https://api.openai.com/v1", "protocol": "openai"},
        "anthropic": {"url": "http://localhost:4000", "protocol": "anthropic"},
        "shop": {"url": "https://shop.example/v2", "intercept": True},
        "slack-webhook": {"url": "https://hooks.example", "intercept": True},
        "github": {"url": "https://api.github.com", "intercept": True},
    }


def test_two_services_never_share_a_variable():
    assert addresses.unused_name("my-shop", ["my_shop", "my-shop-2"]) == "my-shop-3"
    assert addresses.unused_name(addresses.name_of(Address.of("https://agent.example")), []) == "agent-2"


def test_a_variable_that_only_matters_under_a_fault_is_kept():
    names = ["SHOP_URL", "HOME", "AGENT_MAX_RETRIES", "PIP_RETRIES", "OPENAI_ORG_ID", "GITHUB_TOKEN"]
    kept = variables.likely_read(names, "class Settings:\n    shop_url: str\n    home = 1")
    assert kept == ["SHOP_URL", "AGENT_MAX_RETRIES", "OPENAI_ORG_ID"]


@given(st.sets(st.integers(0, 39), min_size=1, max_size=4))
def test_halving_finds_just_the_variables_that_are_needed(wanted):
    others = [f"V{number}" for number in range(40)]
    needed = {others[number] for number in wanted}
    assert set(variables.needed(["A"], others, lambda names: needed | {"A"} <= set(names))) == needed


def test_the_projects_own_environment_and_each_packages_modules_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/another/project/.venv")
    packages = ("packages/bot", "node_modules/left-pad")
    files = [
        "venv/pyvenv.cfg",
        *(f"{each}/{name}" for each in packages for name in ("package.json", "node_modules/a")),
    ]
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    tools = UserProject(tmp_path, None).tools()
    assert tools == [tmp_path / each for each in ("venv", "node_modules", "packages/bot/node_modules")]
