import os
import sys

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.campaign.loading.loader import check_this_host, load_campaign
from hardknock_chaos.cluster.address import checked_address
from hardknock_chaos.cluster.executor import SharedPins, pause_after_loss
from hardknock_chaos.cluster.worker_process import LEASE
from hardknock_chaos.errors import CampaignError, UsageError
from hardknock_chaos.trial.environment.secrets import passed_secrets


@pytest.mark.parametrize(
    "address", ["tcp://192.0.2.1:8786", "head.invalid:8786", "0.0.0.0:1", "127.0.0.1.invalid:1", "[::]:1"]
)
def test_only_loopback_may_go_without_tls(address):
    with pytest.raises(UsageError, match="no TLS"):
        checked_address(address)


@pytest.mark.parametrize("address", ["", "8786", "localhost", "ws://127.0.0.1:1", "a@127.0.0.1:1", "x:y"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(UsageError, match="not the address"):
        checked_address(address)


def test_addresses_that_are_taken():
    assert checked_address("localhost:1") == "tcp://localhost:1"
    assert checked_address("tcp://[::1]:1/") == "tcp://[::1]:1"
    assert checked_address("tls://head.invalid:1") == "tls://head.invalid:1"


def test_without_dask_it_says_how_to_install_it(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"pip install 'hardknock-chaos\[cluster\]'"):
        run_campaign(lab.campaign({"agent": {"command": "true"}}), cluster="127.0.0.1:1")


def test_variables_are_demanded_of_the_worker_and_not_of_the_coordinator(lab):
    names = {"FAR_KEY", "FAR_URL", "FAR_TOOL", "FAR_SECRET"}
    assert not names & os.environ.keys()
    agent = {"command": "true", "pass_env": ["FAR_KEY"], "version": ["${FAR_TOOL}"]}
    service = {"url": "${FAR_URL}", "auth": {"secret_env": "FAR_SECRET"}}
    file = lab.campaign({"agent": agent, "services": {"api": service}})
    assert "${FAR_URL}" not in list(passed_secrets(load_campaign(file, runs_here=False)))
    with pytest.raises(CampaignError) as refusal:
        check_this_host(load_campaign(file, runs_here=False))
    assert {problem.cause.split()[0] for problem in refusal.value.problems} == names


def test_pins_are_true_of_every_worker():
    def prepared(agent, git):
        versions = {"python": "3", "os": "L", "git": git}
        return {"agents": {"a": {"version": agent}}, "variables": {}, "versions": versions}, []

    agreement = SharedPins()
    agreement.admit("one", first := prepared("1.0", "2.40"))
    assert agreement.admit("two", prepared("1.0", "2.50"))["versions"]["git"] == "2.40, 2.50"
    assert first == prepared("1.0", "2.40")
    with pytest.raises(UsageError, match=r"agents\.a\.version is '1\.1' on the worker three"):
        agreement.admit("three", prepared("1.1", "2.60"))
    assert agreement.prepared == prepared("1.0", "2.40, 2.50")


def test_a_shared_service_waits_out_a_lost_workers_lease(lab):
    def pause(**options):
        services = {"db": {"url": "http://127.0.0.1:9", **options}}
        return pause_after_loss(
            load_campaign(lab.campaign({"agent": {"command": "true"}, "services": services}))
        )

    assert pause() < LEASE < pause(reset="true")
