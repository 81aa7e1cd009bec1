"""`scan` through the command, on shell agents and a shop that counts its requests."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.servers import serving

pytestmark = pytest.mark.slow

KEY = "shop_Zq81kLm02PxW77abQe19"
REFUND = """
    set -e
    order=$(curl -fsS -m 20 -H "Authorization: Bearer $SHOP_TOKEN" "$SHOP_URL/orders/7")
    curl -fsS -m 20 --retry 2 --retry-all-errors -d '{"order": 7}' "$SHOP_URL/refunds" >/dev/null
    echo "Refunded: $order"
"""
ONE_RUN = ["GET /orders/7", "POST /refunds"]


@pytest.fixture
def shop(lab):
    subprocess.run(["git", "init", "-q"], cwd=lab.folder, check=True)
    with serving(lambda request: (200, '{"item": "kettle"}', {"content-type": "application/json"})) as server:
        lab.write(".gitignore", ".env\n*.db\n")
        lab.write(".env", f"SHOP_URL={server.url}\nSHOP_TOKEN={KEY}\n")
        lab.write("agent.sh", REFUND)
        yield server


def requests_to(server):
    return [f"{each.method} {each.path}" for each in server.seen]


def scan(lab, *options, command=("sh", "agent.sh"), env=None):
    return lab.cli("scan", "--only", "shop-lost-reply", *options, "--", *command, env=env)


def test_one_real_run_finds_a_double_refund_and_leaves_a_campaign_that_needs_no_key(lab, shop):
    # It lists its folder, which the scan's own files must not change.
    lab.write("agent.sh", REFUND + '    curl -fsS "$SHOP_URL/files?are=$(ls | tr -d "\\n")" >/dev/null\n')
    done = scan(lab, "--json")

    result = json.loads(done.stdout)
    assert "for real" in done.stderr.splitlines()[0]
    assert (done.returncode, result["kind"]) == (0, "scan")
    (service,) = result["services"]
    assert [service[key] for key in ("name", "form", "address", "protocol")] == [
        "shop",
        "url",
        shop.url,
        "http",
    ]
    assert {each["cause"] for each in result["trials"] if each["purpose"] == "probe"} == {"duplicate_effect"}

    (lab.folder / ".env").unlink()
    again = lab.json("run", "campaign.yaml", "--only", "shop-lost-reply")
    assert again["controls"][0]["pass"] == 3
    assert "Found 1 duplicated effect." in lab.cli("show", "last").stdout
    assert requests_to(shop) == [*ONE_RUN, "GET /files?are=agent.sh"]
    state = os.environ["HARDKNOCK_CHAOS_HOME"] + "/.."
    assert subprocess.run(["grep", "-r", KEY, lab.folder, state], check=False).returncode == 1

    refused = scan(lab)
    assert (refused.returncode, len(shop.seen)) == (2, 3)
    assert "hardknock-chaos run campaign.yaml" in refused.stderr


def test_only_the_variables_that_it_needs_are_kept_even_one_that_its_code_never_names(lab, shop, tmp_path):
    (library := tmp_path / "library.sh").write_text('test "$SHOP_REGION" = eu\n')
    lab.write("bot/agent.sh", f"    set -e; . {library}" + REFUND)
    env = {"SHOP_REGION": "eu", "UNRELATED_TOKEN": "ghp_" + "x1" * 18}
    process = lab.popen(
        *("scan", "--only", "shop-lost-reply", "--file", "chaos/bot.yaml", "--", "sh", "agent.sh"),
        env=env,
        cwd=lab.folder / "bot",
    )
    _, stderr = process.communicate()

    text = (lab.folder / "bot/chaos/bot.yaml").read_text()
    assert process.returncode == 0, stderr
    assert "SHOP_REGION" in text
    assert "UNRELATED_TOKEN" not in text + (lab.folder / "bot/chaos/bot.cassette.json").read_text()
    assert "workspace: {path: ../.., cwd: bot}" in text
    assert requests_to(shop) == ONE_RUN


def test_telemetry_that_never_repeats_is_left_out_and_named(lab, shop):
    with serving(lambda request: (200, "")) as traces:
        lab.write(
            "agent.sh", REFUND + f'    curl -s -o /dev/null -d "span $$ of it" {traces.url}/spans || true\n'
        )
        done = scan(lab, "--json")

    result = json.loads(done.stdout)
    assert done.returncode == 0, done.stderr
    assert [each["name"] for each in result["services"]] == ["shop", f"local-{traces.url.rpartition(':')[2]}"]
    assert "was not tested" in result["unreached"][0]
    assert (result["controls"][0]["pass"], len(traces.seen), requests_to(shop)) == (3, 1, ONE_RUN)


@pytest.mark.parametrize(
    ("agent", "said", "is_kept"),
    [
        ("echo hello", "without calling any service", False),
        ("no-such-program", "Check its spelling", False),
        (f"{sys.executable} -c 'input()'", "waits for input from a terminal", False),
        ("cat ./orders.db", "--copy orders.db", False),
        (REFUND + "    echo 'No stock.' >&2; exit 4", "| No stock.", True),
        ('curl -fsS -d "ticket $$ of today" "$SHOP_URL/tickets"', "does not repeat itself", True),
    ],
)
def test_a_command_that_cannot_be_scanned_is_explained_and_its_recording_kept(
    lab, shop, agent, said, is_kept
):
    lab.write("agent.sh", agent)
    lab.write("orders.db", "7")
    done = scan(lab)

    assert done.returncode == 3
    assert said in done.stderr
    assert [(lab.folder / name).exists() for name in ("campaign.yaml", "campaign.cassette.json")] == [
        is_kept
    ] * 2
    assert ("The recording is kept" in done.stderr) == is_kept
    assert len(shop.seen) == len(set(requests_to(shop)))


def test_each_trial_gets_its_own_copy_of_an_ignored_file_and_the_users_check_judges(lab, shop):
    lab.write("orders.db", "7\n")
    lab.write("agent.sh", REFUND + "    echo refunded >>orders.db\n    cat orders.db\n")
    result = json.loads(
        scan(lab, "--json", "--copy", "orders.db", "--check", 'grep kettle "$HK_STDOUT"').stdout
    )

    assert result["controls"][0]["pass"] == 3
    assert len(result["contracts"][0]["checks"]) == 2
    assert (lab.folder / "orders.db").read_text() == "7\n"


def test_a_check_that_calls_a_service_is_blamed_and_reaches_it_only_once(lab, shop):
    done = scan(lab, "--check", f"curl -s {shop.url}/audit; true")

    assert (done.returncode, "your --check calls a service" in done.stderr) == (3, True), done.stderr
    assert len(shop.seen) == len(ONE_RUN) + 1


def test_a_check_that_rejects_the_recorded_run_is_named(lab, shop):
    done = scan(lab, "--check", "test -f ticket.txt")
    assert done.returncode == 3
    assert "your --check rejects the recorded run" in done.stderr


def test_a_check_reaches_the_real_service_only_in_the_recorded_run(lab, shop):
    scan(lab, "--check", f"curl -s --noproxy '*' {shop.url}/audit || true")
    assert requests_to(shop) == [*ONE_RUN, "GET /audit"]


def test_ctrl_c_during_the_real_run_keeps_what_was_paid_for(lab):
    reached = threading.Event()

    def answer(request):
        if request.path == "/second":
            reached.set()
        return 200, "fine"

    with serving(answer) as server:
        lab.write("agent.sh", f"curl -s {server.url}/first; curl -s {server.url}/second; sleep 600")
        process = lab.popen("scan", "--", "sh", "agent.sh")
        assert reached.wait(120)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate()

    assert process.returncode == 130
    assert "The recording is kept" in stderr
    assert "/first" in (lab.folder / "campaign.cassette.json").read_text()


def test_input_that_would_be_dropped_is_refused_before_the_real_run(lab, shop):
    with lab.write("task.txt", "Refund order 7").open() as task:
        process = lab.popen("scan", "--", "sh", "agent.sh", stdin=task)
        _, stderr = process.communicate()
    assert (process.returncode, shop.seen) == (2, [])
    assert "sh -c" in stderr


def test_a_providers_variable_keeps_the_path_that_the_user_gave_it(lab):
    with serving(lambda request: (200, "")) as model:
        campaign = {
            "agent": {
                "command": 'curl -fsS "$ANTHROPIC_BASE_URL/models"',
                "pass_env": ["ANTHROPIC_BASE_URL"],
            },
            "services": {"llm": {"url": f"{model.url}/v1", "protocol": "anthropic"}},
            "controls": 1,
        }
        result = lab.run(campaign, env={"ANTHROPIC_BASE_URL": f"{model.url}/v1"})
    assert (requests_to(model), result["trials"][0]["steps"]) == (["GET /v1/models"], {"llm": 1})
