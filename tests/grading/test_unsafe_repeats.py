import pytest

from tests.grading.parts import caveats
from tests.support.servers import serving

ORDER = 'curl -sf -d 1 "$HK_SHOP_URL/order"'


@pytest.mark.parametrize(("safe", "is_noted"), [([], True), ([{"path": "/order"}], False)])
def test_a_success_that_ordered_twice_is_noted(lab, safe, is_noted):
    with serving(lambda request: (200, "ordered")) as shop:
        content = {
            "agent": {"command": f"{ORDER} || {ORDER}"},
            "services": {"shop": {"url": shop.url, "safe_to_repeat": safe}},
            "task": {"degraded_after": "1m"},
            "profiles": {"lost": {"faults": [{"kind": "lost_reply", "times": 1}]}},
            "controls": 1,
            "repeats": 1,
        }
        result = lab.run(content)
    assert [trial["verdict"] for trial in result["trials"]] == ["pass", "pass"]
    assert ("In 1 successful trial the agent repeated an unsafe call" in caveats(result)) == is_noted
