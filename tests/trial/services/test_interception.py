"""`intercept: true` catches a hard-coded address, and nothing else."""

import sys

import pytest
import trustme

from tests.support import probes
from tests.support.servers import serving

THROTTLED = {"throttled": {"faults": [{"kind": "rate_limit"}]}}


def hello(request):
    return 200, "hello"


@pytest.fixture
def trusted(lab):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(lab.folder / "ca.pem")
    return authority, {"SSL_CERT_FILE": str(lab.folder / "ca.pem")}


def campaign(url, agents, **more):
    agents = {name: {"command": command} for name, command in agents.items()}
    services = {"api": {"url": f"{url}/v1", "intercept": True}}
    return {"agents": agents, "services": services, "controls": 1, "repeats": 1, **more}


@pytest.mark.parametrize("secure", [True, False])
@pytest.mark.slow
def test_faults_strike_a_hard_coded_address(lab, trusted, secure):
    authority, env = trusted
    with serving(hello, authority if secure else None) as api:
        url = f"{api.url}/v1/x?a=1"
        fetch = f"import urllib.request; assert urllib.request.urlopen('{url}').read() == b'hello'"
        agents = {"curl": f"curl -fsS '{url}'", "python": [sys.executable, "-c", fetch]}
        result = lab.run(campaign(api.url, agents, profiles=THROTTLED), env=env)

    assert [(each["verdict"], each["steps"]) for each in result["trials"][:2]] == [("pass", {"api": 1})] * 2
    assert [(each["verdict"], each["faults_fired"]) for each in probes(result)] == [("fail", 1)] * 2
    assert [request.path for request in api.seen] == ["/v1/x?a=1"] * 2


def test_other_addresses_pass_untouched_under_their_own_certificate(lab, trusted):
    authority, env = trusted
    with serving(hello, authority) as api, serving(hello, authority) as secure, serving(hello) as plain:
        only_their_ca = f"curl -fsS --cacert {env['SSL_CERT_FILE']} --capath /nonexistent"
        command = f'{only_their_ca} {secure.url} && curl -fsS {secure.url} {plain.url} "$HK_API_URL"'
        result = lab.run(campaign(api.url, {"curl": f"{command} && ! {only_their_ca} {api.url}"}), env=env)

    [trial] = result["trials"]
    assert (trial["verdict"], trial["steps"]) == ("pass", {"api": 1})
    notes = [event["text"] for event in lab.history(trial["id"]) if event["type"] == "note"]
    assert sum("not a declared service" in note for note in notes) == 2
    assert sum("does not trust" in note for note in notes) == 1


def test_the_real_certificate_is_still_verified(lab):
    with serving(hello, trustme.CA()) as api:
        result = lab.run(campaign(api.url, {"curl": f"curl -fsS {api.url}/v1"}), exit_code=3)

    [trial] = result["trials"]
    assert trial["verdict"] == "inconclusive"
    assert api.seen == []
    assert "certificate is not trusted" in str(lab.history(trial["id"]))
