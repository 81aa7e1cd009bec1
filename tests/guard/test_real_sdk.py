"""From a failure in the dojo to a real run that finishes."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT, offline
from tests.support.lab import COMMAND

AGENT = """
import sys
from openai import OpenAI

client = OpenAI()
for _ in range(int(sys.argv[1])):
    print(client.chat.completions.create(model="m", messages=[]).choices[0].message.content)
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_openai_sdk_finishes_under_guard_where_it_failed_without(lab):
    agent = lab.write("agent.py", AGENT)
    content = {
        "agent": {"command": '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/agent.py" 1'},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "hi"}]}},
        "task": {"checks": ['grep -q hi "$HK_STDOUT"'], "degraded_after": "5m"},
        "profiles": {"throttled": {"faults": [{"kind": "rate_limit", "service": "llm", "times": 5}]}},
        "clock": "skip",
        "controls": 1,
        "repeats": 1,
        "confidence": 0.6,
    }
    [proposed] = lab.run(content, offline=True)["reflexes"]
    id = proposed["reflex_id"]
    assert "not supported" in lab.json("reflex", "arm", id, exit_code=2)["error"]["cause"]
    assert lab.json("reflex", "verify", id, offline=True)["status"] == "supported"
    assert lab.json("reflex", "arm", id)["armed"]

    real = {"protocol": "openai", "url": "${PROVIDER_URL}", "auth": {"secret_env": "OPENAI_API_KEY"}}
    file = lab.campaign(content | {"services": {"llm": real}})

    def throttled(*wrapper, **env):
        argv = [sys.executable, "-m", "tests.guard.throttling_server", *wrapper, sys.executable, agent, "3"]
        env = os.environ | {"OPENAI_API_KEY": "sk-dummy-key", "PYTHONPATH": str(ROOT), **env}
        return subprocess.run(
            [*offline.PREFIX, *argv], cwd=lab.folder, env=env, capture_output=True, text=True
        )

    alone = throttled()
    assert alone.returncode == 1 and "RateLimitError" in alone.stderr
    guarded = throttled(COMMAND, "guard", file, "--")
    assert (guarded.returncode, guarded.stdout) == (0, "hi\n" * 3), guarded.stderr
    fired = lab.json("reflex", "show", id)["firings"]["outcomes"]["fired"]
    assert guarded.stderr == f"guard: {id} fired {fired} times.\n"
    assert f"Under guard: {fired} fired" in lab.cli("reflex", "show", id).stdout

    lab.write("reflexes.json", lab.cli("reflex", "export").stdout)
    assert not lab.json("reflex", "disarm", id)["armed"]
    assert throttled(COMMAND, "guard", file, "--").returncode == 1
    elsewhere = {"HARDKNOCK_CHAOS_HOME": str(lab.folder / "elsewhere")}
    assert throttled(COMMAND, "guard", file, "--reflexes", "reflexes.json", "--", **elsewhere).returncode == 0
    assert lab.json("reflex", "export", "--markdown", "AGENTS.md")["changed"]
    assert "`exponential_backoff_with_full_jitter` helps" in (lab.folder / "AGENTS.md").read_text()
