"""An agent that wrecks its surroundings gets its verdict, and the next trial starts clean."""

import pytest

from tests.scheduler.parts import campaign
from tests.self_chaos.parts import AS_A_USER, require, result_of, run

FRESH = "grep -q 1 sub/a.txt && test ! -e made || exit 9; "
AGENTS = {
    "floods": "yes $(seq 100) | head -c 30000000; head -c 30000000 /dev/zero >&2",
    "deletes": 'cd /; rm -rf "${HK_WORKSPACE:?}"',
    "locks": "mkdir -p made/deep; echo 2 > made/deep/b; chmod 0 made/deep/b made/deep made sub/a.txt sub . "
    '"$HOME"',
}


@pytest.mark.slow
def test_floods_deletions_and_unreadable_files(lab):
    require(AS_A_USER)
    lab.write("work/sub/a.txt", "1")
    content = campaign(checks=["grep 1 sub/a.txt"], workspace="work", controls=2, limits={"concurrency": 1})
    del content["agent"]
    lab.campaign(content | {"agents": {name: {"command": FRESH + line} for name, line in AGENTS.items()}})
    result = result_of(run(lab, prefix=AS_A_USER))
    assert {(each["agent"], each["exit_code"], each["verdict"]) for each in result["trials"]} == {
        ("floods", 0, "pass"),
        ("deletes", 0, "fail"),
        ("locks", 0, "pass"),
    }
    left = {each["agent"]: lab.stored(each["id"]).artifacts for each in result["trials"]}
    for output in (left["floods"].stdout, left["floods"].stderr):
        assert len(output) < 9_000_000 and b"bytes left out" in output
    assert b"deleted file" in left["deletes"].patch and b"made/deep/b" in left["locks"].patch
    assert (lab.folder / "work/sub/a.txt").read_text() == "1"
