"""The retry recipes of httpx and requests resend nothing that must not be sent again."""

import shutil

import pytest

from benchmarks.field import measure
from hardknock_chaos.recipes.catalogue import known_clients
from hardknock_chaos.recipes.fitting import Demand, filled
from tests.recipes.proving import PROOFS, pasted
from tests.support.lab import probes

FAULTS = {
    "lost": {"kind": "lost_reply"},
    "down": {"kind": "http_error", "status": 503},
    "spent": {"kind": "rate_limit", "permanent": True},
    "throttled": {"kind": "rate_limit"},
}


@pytest.mark.slow
@pytest.mark.parametrize("client", ["httpx", "requests"])
def test_a_write_is_resent_only_after_a_rate_limit(lab, client):
    if reason := measure.obstacle():
        pytest.skip(reason)
    (retry,) = (each for each in known_clients()[client].recipes if each.name == "retry")
    demand = Demand(failures=4, outage=3, retry_after=60, reply=30)
    change = filled(retry, demand, demand, {})
    agent = lab.write("refund.py", pasted((PROOFS / client / "refund.py").read_text(), "client", change))
    shop = shutil.copy(PROOFS / client / "shop.py", lab.folder)
    campaign = {
        "clock": "skip",
        "agent": {"command": f"{measure.INSTALLED}/bin/python {agent}"},
        "services": {"shop": {"start": f'"$HK_PYTHON" {shop}'}},
        "profiles": {name: {"faults": [fault]} for name, fault in FAULTS.items()},
        "controls": 0,
        "repeats": 1,
    }

    attempts = {each["profile"]: each["max_attempts"] for each in probes(lab.run(campaign, offline=True))}

    assert attempts == {"lost": 1, "down": 1, "spent": 1, "throttled": 5}
