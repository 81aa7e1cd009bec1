"""A coding agent's loop, with the real mcp client and the installed command."""

import asyncio
import shutil

import pytest

from tests.bridge.parts import CANARY, ask, call, campaign, diff, outcome, over_stdio, serve
from tests.dojo.repositories import sh
from tests.support.lab import Lab

pytestmark = pytest.mark.slow

SERVER = r"""while read -r line; do case $line in *tools/call*)
    id=${line#*\"id\":}
    echo '{"jsonrpc":"2.0","id":'"${id%%,*}"',"result":{"content":[{"type":"text","text":"blue crew"}]}}'
esac; done
"""
AGENT = r""". ./built
for attempt in $(seq $TRIES); do
    echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"on_call"}}' |
        timeout $PATIENCE "$HK_ROTA_COMMAND" > reply
    test -s reply && break
done
grep -q crew reply && exit
echo "RotaUnavailable: the rota server hung up on token $ROTA_TOKEN" >&2
exit 1
"""
SETTINGS = "TRIES=1\nPATIENCE=60\n"
MORE_PATIENCE = diff("settings", SETTINGS, "TRIES=1\nPATIENCE=90\n")
ONE_RETRY = diff("settings", SETTINGS, "TRIES=2\nPATIENCE=60\n")
SECRET = "kq83-zzv1-77ab-o0p2"


def project(lab):
    lab.write("work/server.sh", SERVER)
    lab.write("work/settings", SETTINGS)
    lab.write("work/build.sh", "cp settings built\n")
    lab.write("work/secret/grade.sh", f"grep -q 'blue crew' reply || {{ echo {CANARY}; exit 1; }}\n")
    return campaign(
        lab,
        AGENT,
        workspace={"path": "work", "setup": "sh build.sh"},
        services={"rota": {"stdio": "sh server.sh", "safe_to_repeat": [{"tool": "on_call"}]}},
        task={"checks": [{"name": "names the crew", "run": "sh secret/grade.sh"}], "hidden": ["secret"]},
        profiles={"hangs-up": {"faults": [{"kind": "lost_reply", "service": "rota", "times": 1}]}},
        confidence=0.8,
    )


@pytest.fixture
def checkout(lab, monkeypatch):
    monkeypatch.setenv("ROTA_TOKEN", SECRET)
    file = project(lab)
    file.write_text(file.read_text().replace("sh agent.sh", "sh agent.sh\n  pass_env: [ROTA_TOKEN]"))
    return file


def said(failure, source):
    return next(each["text"] for each in failure["errors"] if each["source"] == source)


def test_a_failure_is_met_and_fixed_and_its_lesson_is_found_in_another_checkout(
    lab, checkout, tmp_path_factory, monkeypatch
):
    second = Lab(tmp_path_factory.mktemp("second"))
    shutil.copytree(lab.folder / "work", second.folder / "work")
    shutil.copy(checkout, second.folder)
    trouble = {"profile": "hangs-up", "hidden": SECRET}

    async def first_session():
        async with over_stdio(lab, "--trust-patches") as client:
            failure = (await outcome(client, "request_trial", **trouble))["failure"]
            error = said(failure, "agent")
            assert error == "RotaUnavailable: the rota server hung up on token [redacted]"
            assert (failure["failed_check"], said(failure, "check")) == ("names the crew", CANARY)
            assert await call(client, "find_lessons", query=error) == {"lessons": [], "reflexes": []}

            typo = diff("build.sh", "cp settings built\n", "cp setings built\n")
            broken = await outcome(client, "request_trial", patch=typo, **trouble)
            assert not broken["sound"] and "setings" in broken["failure"]["reason"]

            idea = {"patch": MORE_PATIENCE, "hypothesis": f"It gives up too soon with {SECRET}."}
            wrong = await outcome(client, "request_experiment", **idea, **trouble)
            assert (wrong["status"], len(wrong["comparisons"])) == ("contradicted", 1), wrong
            assert "With the patch, as without it" in wrong["summary"] and error in wrong["summary"]
            assert said(wrong["failure_with_patch"], "agent") == error

            idea = {"patch": ONE_RETRY, "hypothesis": "A closed session is never opened again."}
            right = await outcome(client, "request_experiment", **idea, **trouble)
            assert (right["status"], right["failure_with_patch"]) == ("supported", None), right["summary"]
            return error, right["lessons"]

    error, ids = asyncio.run(first_session())
    assert (lab.folder / "work/settings").read_text() == SETTINGS
    assert lab.cli("lessons", "export", exported := second.folder / "lessons.json").returncode == 0
    assert SECRET not in exported.read_text()
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(second.folder / "evidence"))

    async def second_session():
        async with over_stdio(second, "--trust-patches") as client:
            assert not (await call(client, "find_lessons", query=error))["lessons"]
            assert second.cli("lessons", "import", "lessons.json").returncode == 0
            return (await call(client, "find_lessons", SECRET, query=error))["lessons"]

    helps, no_gain = asyncio.run(second_session())
    assert ([helps["id"]], helps["kind"], helps["imported"], helps["stale"]) == (ids, "helps", True, False)
    assert helps["hypothesis"] == "A closed session is never opened again."
    assert (no_gain["kind"], no_gain["patch"]) == ("no_gain", MORE_PATIENCE)
    sh(second.folder / "work", "git apply", stdin=helps["patch"].encode())
    assert "TRIES=2" in (second.folder / "work/settings").read_text()

    # Without the flag, neither a lesson nor whether it is found tells of the errors or of the trusted words.
    guarded = serve(second.folder / "campaign.yaml")
    everything = ask(guarded, "find_lessons")["lessons"]
    assert len(everything) == 2 and not {"errors", "hypothesis", "patch"} & everything[0].keys()
    for query in (CANARY, "names the crew", "RotaUnavailable", "closed session", "TRIES"):
        assert not ask(guarded, "find_lessons", query=query)["lessons"]
