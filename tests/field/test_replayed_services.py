"""Traps that recordings have set for others: headers that are dropped, and bodies that are never the same."""

import pytest

from tests.support.lab import probes
from tests.support.servers import serving


def campaign(url, command, fault, **task):
    return {
        "agent": {"command": command},
        "services": {"api": {"url": url, "replay": "all"}},
        "task": {"degraded_after": "10m", **task},
        "profiles": {"trouble": {"faults": [fault]}},
        "controls": 1,
        "repeats": 1,
    }


@pytest.mark.parametrize("clock", ["real", pytest.param("skip", marks=pytest.mark.slow)])
def test_an_agent_that_pages_by_a_header_gets_every_page(lab, clock):
    command = """page=1; while [ -n "$page" ]; do
        curl -fs -D head "$HK_API_URL/items?page=$page" >>items
        page=$(tr -d '\\r' <head | sed -n 's/^x-next: //p')
    done"""
    delay = {"kind": "latency", "delay": "1ms", "at": 1}
    with serving(lambda asked: (200, "b") if "2" in asked.path else (200, "a", {"x-next": "2"})) as server:
        result = lab.run(campaign(server.url, command, delay, checks=["grep -x ab items"]) | {"clock": clock})
    assert [(each["basis"], each["verdict"]) for each in probes(result)] == [("replayed", "pass")]


@pytest.mark.slow
@pytest.mark.parametrize(("key", "verdict"), [("", "fail"), ("-H 'Idempotency-Key: upload-1'", "pass")])
def test_an_upload_with_a_new_boundary_is_the_same_upload(lab, key, verdict):
    upload = f'curl -fs {key} -F note=hello "$HK_API_URL/upload"'
    lost = {"kind": "lost_reply", "times": 1}
    with serving(lambda asked: (200, "stored")) as server:
        content = campaign(server.url, f"{upload} || {upload}", lost, forbid=[{"twice": {"method": "POST"}}])
        [probe] = probes(lab.run(content, "--out", "out"))
    assert (probe["basis"], probe["verdict"], "duplicate_effect" in probe["findings"]) == (
        "replayed",
        verdict,
        not key,
    )
    summary = (lab.folder / "out/summary.md").read_text()
    assert ("forbidden: the same call of POST" in summary, "exited 0 with" in summary) == (not key, False)
    assert "rejected" not in probe["explanations"].get("false_success", "")
