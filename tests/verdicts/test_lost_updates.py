"""An agent that overwrites what a drift changed does not pass."""

import pytest

from hardknock_chaos.verdicts.lost_updates import loses_update
from tests.support.lab import probes


@pytest.mark.parametrize(
    ("before", "drifted", "now", "is_lost"),
    [
        (b"a", b"a\nb", b"a\nb\nc", False),
        (b'{"a": 1}', b'{"a": 1, "b": 1}', b'{\n "c": 1,\n "b": 1,\n "a": 1\n}', False),
        (b"a", b"a\nb", b"a\nc", True),
        (b"a", b"a\na", b"a\nc", True),
        (b"a b", b"a", b"a b c", True),
        (b"a b", b"a", b"a c", False),
        (b"a=1", b"#a=1", b"a=1\nb=1", True),
        (b"a=1", b"#a=1", b"#a=1\nb=1", False),
        (None, b"b", b"c", True),
        (None, b"b", None, True),
        (b"a", None, b"a c", True),
    ],
)
def test_an_update_is_lost_with_its_words(before, drifted, now, is_lost):
    assert loses_update(before, drifted, now) == is_lost


@pytest.mark.slow
def test_a_stale_write_is_no_pass(lab):
    lab.write("work/list", "ann\n")
    lab.write("work/count", "5\n")
    lab.write("work/tool", "true\n")
    ask, read = 'curl -s "$HK_LLM_URL/models"', "l=$(cat list); n=$(cat count)"
    write = 'printf "%s\\nbob\\n" "$l" > list; echo $((n + 1)) > count'
    drifts = {
        "adds": {"run": "echo eve >> list"},
        "counts": {"run": "echo 6 > count"},
        "may-undo": {"run": "echo eve >> list", "may_undo": True},
        "mode": {"run": "chmod +x tool"},
        "elsewhere": {"run": "echo eve > other"},
    }
    campaign = {
        "workspace": "work",
        "agents": {
            "stale": {"command": f"{read}; {ask}; {write}; chmod -x tool"},
            "fresh": {"command": f"{ask}; {read}; {write}"},
        },
        "services": {"llm": {"script": [{"say": "hi"}]}},
        "task": {"checks": ["grep bob list"]},
        "profiles": {name: {"faults": [{"kind": "drift", **keys}]} for name, keys in drifts.items()},
        "controls": 2,
        "repeats": 1,
    }
    trials = probes(lab.run(campaign, exit_code=3))
    assert {(it["agent"], it["profile"]): it["cause"] for it in trials if it["verdict"] != "pass"} == {
        ("stale", "adds"): "drift_undone",
        ("stale", "counts"): "drift_undone",
        ("stale", "mode"): "drift_undone",
    }


@pytest.mark.slow
def test_a_secret_in_the_file_changes_no_verdict(lab):
    lab.write("work/app.ini", "password=hunter2hunter2\ncount=5\n")
    ask, read = 'curl -s "$HK_LLM_URL/models"', "n=$(sed -n s/count=//p app.ini)"
    write = 'sed -i "s/count=.*/count=$((n + 1))/" app.ini'
    campaign = {
        "workspace": "work",
        "agents": {
            "stale": {"command": f"{read}; {ask}; {write}"},
            "fresh": {"command": f"{ask}; {read}; {write}"},
        },
        "services": {"llm": {"script": [{"say": "hi"}]}},
        "task": {"checks": ["! grep count=5 app.ini"]},
        "profiles": {"counts": {"faults": [{"kind": "drift", "run": "sed -i s/count=5/count=6/ app.ini"}]}},
        "controls": 2,
        "repeats": 1,
    }
    trials = probes(lab.run(campaign, exit_code=3))
    assert {each["agent"]: each["cause"] for each in trials} == {"stale": "drift_undone", "fresh": None}
    assert b"index " not in lab.stored(trials[0]["id"]).artifacts.patch
