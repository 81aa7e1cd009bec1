import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError
from tests.support.servers import serving

PAY = 'curl -sf "$HK_SHOP_URL/refunds" -H "Authorization: Bearer $SHOP_KEY" -d order=7'


def campaign(url, replay, **keys):
    service = {"url": url, "replay": replay, "cassette": "tape.json", **keys.pop("shop", {})}
    return {"agent": {"command": PAY}, "services": {"shop": service}, "controls": 1, "repeats": 1, **keys}


def test_strict_with_no_recording_is_refused(lab):
    with serving(lambda request: (200, "ok")) as server, pytest.raises(UsageError, match="makes none"):
        run_campaign(lab.campaign(campaign(server.url, "strict")))
    assert not server.seen


def test_no_mutant_check_or_reset_reaches_a_strict_service(lab):
    with serving(lambda request: (200, "ok")) as server:
        lab.run(campaign(server.url, "all"))
        task = {"checks": ['curl -s "$HK_SHOP_URL/orders"'], "mutants": {"greedy": f"{PAY}0; true"}}
        content = campaign(server.url, "strict", task=task, shop={"reset": f"curl {server.url}/reset"})
        result = lab.run(content, exit_code=3)
    assert [(each["mutant"], each["cause"]) for each in result["trials"]] == [("greedy", "strayed")]
    assert len(server.seen) == 1
