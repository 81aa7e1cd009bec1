import json
import signal

import psutil
import pytest
import trustme

from tests.cluster.parts import Cluster, wait_for
from tests.support import offline

pytestmark = pytest.mark.slow

SECRET = "only-the-workers-know-this"
MODEL = """
    import http.server, json, os
    class Model(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            usage = {"prompt_tokens": 1000, "completion_tokens": 0}
            body = json.dumps({"model": "m", "choices": [], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
    http.server.HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Model).serve_forever()
"""
LLM = {"start": '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/model.py"'}
ASK = """curl -sf "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}'"""


@pytest.fixture
def start(lab, tmp_path):
    if obstacle := offline.obstacle():
        pytest.skip(f"needs a network namespace: {obstacle}")
    clusters = []

    def start(**options):
        clusters.append(Cluster(tmp_path / "cluster", lab.folder, **options))
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.close()


def finish(process, exit_code=0):
    stdout, stderr = process.communicate()
    assert process.returncode == exit_code, stderr + stdout[:3000]
    assert "Traceback" not in stderr
    return json.loads(stdout)


class Gate:
    """Its agents sign in with their worker and pid, and wait until it opens."""

    def __init__(self, folder):
        folder /= "gate"  # of its own: a resume notices changes beside the files that a command names
        folder.mkdir(exist_ok=True)
        self._book, self._latch = folder / "book", folder / "open"
        self._book.touch()
        command = f'echo $WORKER $$ >> "{self._book}"; until [ -e "{self._latch}" ]; do sleep 0.2; done'
        self.agent = {"command": command, "pass_env": ["WORKER"]}

    def entries(self, count=0):
        wait_for(lambda: self._book.read_text().count("\n") >= count)
        return [(name, int(pid)) for name, pid in map(str.split, self._book.read_text().splitlines())]

    def alive(self):
        return [name for name, pid in self.entries() if psutil.pid_exists(pid)]

    def open(self):
        self._latch.touch()


def test_a_worker_that_sees_no_file_gives_the_results_of_a_local_run(lab, start):
    cluster = start()
    cluster.add_workers("one", env={"PASS": SECRET}, nanny=True)
    lab.write("deep/work/data.txt", "old\n")
    lab.write("deep/work/grader.sh", "grep -q . answer\n")
    (lab.folder / "deep/check.sh").symlink_to("work/grader.sh")
    lab.write("deep/model.py", MODEL)
    lab.write("deep/fix.patch", "--- a/data.txt\n+++ b/data.txt\n@@ -1 +1 @@\n-old\n+new\n")
    lab.write("deep/setup.sh", 'test -z "$PYTHONHASHSEED$OMP_NUM_THREADS$MALLOC_TRIM_THRESHOLD_"\n')
    script = f'#!/bin/sh\necho "$PASS"\ntest ! -e grader.sh && ({ASK} || grep new data.txt) > answer\n'
    lab.write("above/agent.sh", script).chmod(0o755)
    outage = {"kind": "http_error", "service": "llm", "status": 503}
    campaign = {
        "seed": 1,
        "controls": 1,
        "repeats": 2,
        "workspace": {"path": "work", "setup": 'sh "$HK_CAMPAIGN_DIR/setup.sh"'},
        "agent": {"command": "$HK_CAMPAIGN_DIR/../above/agent.sh", "pass_env": ["PASS"], "version": "echo 7"},
        "task": {"checks": ['sh "$HK_CAMPAIGN_DIR/check.sh"'], "degraded_after": "10m"},
        "services": {"llm": LLM | {"replay": "all"}},
        "profiles": {"outage": {"faults": [outage]}},
        "candidates": {"fix": {"patch": "fix.patch"}},
    }
    file = lab.write("deep/campaign.yaml", json.dumps(campaign))
    remote = finish(cluster.popen(file, "--jobs", "1"))
    local = lab.run(file, "--jobs", "1", env={"PASS": SECRET})

    def told(result):
        return sorted(
            (each["purpose"], each["repeat"], bool(each["treatment"]), each["verdict"], each["basis"])
            for each in result["trials"]
        )

    assert told(remote) == told(local)
    assert {(True, "pass", "replayed"), (False, "fail", "replayed")} <= {each[2:] for each in told(remote)}
    assert (remote["pins"], remote["contracts"]) == (local["pins"], local["contracts"])
    control = next(each for each in remote["trials"] if each["purpose"] == "control")
    printed = lab.stored(control["id"]).artifacts.stdout.decode()
    assert printed.strip() and SECRET not in printed
    assert not list(cluster.folder.rglob("evidence.db"))


def test_a_killed_worker_costs_a_retry_and_a_late_one_joins(lab, start, tmp_path):
    cluster, gate = start(), Gate(tmp_path)
    one, _ = cluster.add_workers("one", "two")
    file = lab.campaign({"agent": gate.agent, "controls": 6, "limits": {"trials": 6, "concurrency": 6}})
    run = cluster.popen(file)
    assert sorted(name for name, _ in gate.entries(4)) == ["one", "one", "two", "two"]
    one.kill()
    wait_for(lambda: "one" not in gate.alive())
    cluster.add_workers("late")
    assert [name for name, _ in gate.entries(6)[4:]] == ["late", "late"]
    gate.open()
    trials = finish(run)["trials"]
    assert sorted((each["repeat"], each["verdict"]) for each in trials) == [(n, "pass") for n in range(6)]
    assert len(gate.entries()) == 8


def test_every_ending_stops_the_agents_and_the_run_resumes(lab, start, tmp_path):
    cluster, gate = start(), Gate(tmp_path)
    cluster.add_workers("one", "two", threads=1)
    file = lab.campaign({"agent": gate.agent, "controls": 3})
    run = cluster.popen(file)
    gate.entries(2)
    run.send_signal(signal.SIGINT)
    interrupted = finish(run, 130)
    assert not gate.alive() and all(each["cancelled"] for each in interrupted["trials"])

    run = cluster.popen(file, "--resume")
    gate.entries(4)
    run.kill()
    wait_for(lambda: not gate.alive())

    gate.open()
    result = finish(cluster.popen(file, "--resume"))
    assert result["run"] == interrupted["run"]
    assert [each["verdict"] for each in result["trials"] if not each["cancelled"]] == ["pass"] * 3

    lab.write("model.py", MODEL)
    runaway = {
        "agent": {"command": f"while :; do {ASK}; done"},
        "controls": 2,
        "services": {"llm": LLM | {"reset": "true"}},
        "prices": {"m": {"input": 1000, "output": 1000}},
        "limits": {"cost": 2.5},
    }
    [trial] = finish(cluster.popen(lab.campaign(runaway)), 3)["trials"]  # With `reset`, one at a time.
    assert trial["cancelled"] and trial["input_tokens"] >= 3000


def test_a_cluster_that_cannot_do_the_run_is_refused_over_tls(lab, start, tmp_path):
    authority, prefix = trustme.CA(), "DASK_DISTRIBUTED__COMM__TLS__"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    env = {f"{prefix}{role}__CERT": str(tmp_path / "own.pem") for role in ("CLIENT", "SCHEDULER", "WORKER")}
    cluster = start(scheme="tls", env=env | {f"{prefix}CA_FILE": str(tmp_path / "ca.pem")})

    def refusal(env=None, **agent):
        file = lab.campaign({"agent": {"command": "true", **agent}})
        return finish(cluster.popen(file, env=env), 2)["error"]["cause"]

    assert "has no worker" in refusal({"HARDKNOCK_CHAOS_CLUSTER_WAIT": "0"})
    cluster.add_workers("one")
    unset = refusal({"PASS": SECRET}, pass_env=["PASS"])
    assert "on the worker tls://" in unset and "PASS is not set" in unset

    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text("import hardknock_chaos._version as v\nv.__version__ = '0.0.0'\n")
    cluster.add_workers("old", env={"PYTHONPATH": str(site)})
    assert "has hardknock-chaos 0.0.0" in refusal()

    cluster.address = "tls://127.0.0.1:8787"
    assert "no Dask scheduler answered" in refusal()


def test_the_clock_reaches_the_workers_and_those_that_cannot_skip_say_so_once(lab, start):
    cluster = start()
    cluster.add_workers("fit", threads=1)
    cluster.add_workers("a", "b", threads=1, env={"XDG_CACHE_HOME": str(cluster.folder / "with space")})
    agent = {"command": "if [ $WORKER = fit ]; then sleep 3600; else sleep 1; fi", "pass_env": ["WORKER"]}
    content = {"agent": agent | {"timeout": "2h"}, "controls": 3, "limits": {"duration": "2m"}}
    stdout, stderr = cluster.popen(lab.campaign(content), "--clock", "skip").communicate()
    assert stderr.count("Waits will take their real time") == 1, stderr
    assert stderr.index("Waits will take") < stderr.index("Running campaign")
    seen = {(each["clock"], each["skipped_ms"] > 3_500_000) for each in json.loads(stdout)["trials"]}
    assert seen == {("skip", True), ("real", False)}


def test_a_task_set_gives_the_results_of_a_local_run(lab, start):
    cluster = start()
    cluster.add_workers("one")
    lab.write("rows.csv", "n,answer\n" + "".join(f"{n},is {n if n % 3 else 0}\n" for n in range(1, 100)))
    task_set = {"file": "rows.csv", "prompt": "{n}", "checks": [{"contains": "{answer}"}]}
    file = lab.campaign({"seed": 1, "agent": {"command": 'echo "is $HK_PROMPT"'}, "task_set": task_set})
    local = lab.json("run", file)
    remote = finish(cluster.popen(file))

    def told(result):
        return sorted((each["task"], each["task_hash"], each["verdict"]) for each in result["trials"])

    assert told(remote) == told(local)
    assert (remote["pins"], remote["contracts"]) == (local["pins"], local["contracts"])
