"""Folders and services with the names that people give them, in a real run."""

import shutil

import pytest

ODD = 'it\'s a "b" $HOME `c` [é] 模型'
PING = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'
AGENT = f"""\
set -e
echo '{PING}' | "$HK___COMMAND" | grep -q result
test "$(basename /a/found)" = found
curl -fsS "$HK_CAF__URL/v1/chat/completions" -d '{{"model":"m","messages":[]}}' | grep -q Hello
cat "$1" > "$1 copy"
"""


@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_every_folder_may_have_an_odd_name(lab, isolation):
    if isolation == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    lab.write(f"work {ODD}/in {ODD}/{ODD}", "data")
    lab.write(f"work {ODD}/secret {ODD}", "answer")
    lab.write(f"campaign {ODD}/agent.sh", AGENT)
    lab.write(
        f"campaign {ODD}/tools.sh", """read line; echo '{"jsonrpc":"2.0","id":1,"result":{"tools":[]}}'"""
    )
    campaign = {
        "workspace": {"path": f"../work {ODD}", "cwd": f"in {ODD}", "setup": "true"},
        "isolation": isolation,
        "agent": {"command": ["sh", "${HK_CAMPAIGN_DIR}/agent.sh", ODD]},
        "task": {
            "hidden": [f"secret {ODD}"],
            "checks": [{"run": ["grep", "data", f"{ODD} copy"]}],
            "degraded_after": "5m",
        },
        "services": {
            "具": {"stdio": 'sh "$HK_CAMPAIGN_DIR/tools.sh"'},
            "café": {"script": [{"say": "Hello"}]},
            "имя": {"program": "basename"},
        },
        "profiles": {ODD: {"faults": [{"kind": "latency", "service": "café", "delay": "1ms"}]}},
        "controls": 1,
        "repeats": 1,
    }
    file = lab.campaign(campaign).rename(lab.folder / f"campaign {ODD}" / f"{ODD}.yaml")
    (temporary := lab.folder / f"tmp {ODD}").mkdir()
    folders = {name: str(lab.folder / f"{name} {ODD}") for name in ("XDG_CACHE_HOME", "HARDKNOCK_CHAOS_HOME")}

    trials = lab.run(file, env=folders | {"TMPDIR": str(temporary)})["trials"]

    assert [trial["verdict"] for trial in trials] == ["pass", "pass"]


def test_two_names_that_give_one_variable_are_refused(problems):
    (problem,) = problems("agent: {command: x}\nservices: {模型: {start: x}, 工具: {start: x}}")
    assert "'工具' and the service '模型' would share HK____URL" in problem.cause
