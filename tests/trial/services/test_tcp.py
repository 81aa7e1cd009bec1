import http.client
import json
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.trial.services.ports import reserved_port
from tests.support.lab import ROOT, probes


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


CLIENT = """
import os, socket, sys, time
host, port = os.environ["HK_ECHO_ADDRESS"].split(":")
def connect():
    return socket.create_connection((host, int(port)))
def ask(connection=None, data=b"x" * 99 + b"."):
    connection, got, start = connection or connect(), b"", time.monotonic()
    try:
        connection.sendall(data)
        while piece := connection.recv(4096):
            got += piece
            if got.endswith(b"!"):
                break
    except ConnectionResetError:
        return "reset", 0
    return len(got), time.monotonic() - start
"""


class Echo(socketserver.BaseRequestHandler):
    """It hangs up after a piece that ends with a full stop, and says bye to a half-close."""

    def handle(self):
        try:
            while data := self.request.recv(4096):
                self.request.sendall(data)
                if data.endswith(b"."):
                    return
            self.request.sendall(b"bye")
        except OSError:
            pass


@pytest.fixture(autouse=True)
def no_configured_server(monkeypatch):
    monkeypatch.delenv("HARDKNOCK_CHAOS_TOXIPROXY", raising=False)


@pytest.fixture
def echo():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@contextmanager
def serving(*argv):
    with reserved_port() as port, subprocess.Popen([*argv, str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            while True:
                assert server.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


def python(code):
    return [sys.executable, "-I", "-S", "-c", CLIENT + code]


def campaign(address, code, **faults):
    return {
        "agent": {"command": python(code), "timeout": "1m"},
        "services": {"echo": {"tcp": address}},
        "task": {"degraded_after": "1m"},
        "profiles": {name: {"faults": [{"kind": "network", **fault}]} for name, fault in faults.items()},
        "controls": 0 if faults else 1,
        "repeats": 1,
    }


def said(lab, result, profile):
    return lab.stored(probes(result, profile)[0]["id"]).artifacts.stdout.decode().split()


@needs("toxiproxy-server")
def test_every_toxic_reaches_the_agent(lab, echo):
    slow = {
        "latency": {"toxic": "latency", "latency": "100ms", "stream": "upstream"},
        "bandwidth": {"toxic": "bandwidth", "rate": 1},
        "slow_close": {"toxic": "slow_close", "delay": "100ms"},
        "slicer": {"toxic": "slicer", "average_size": 10, "delay": "20ms"},
    }
    broken = {
        "timeout": {"toxic": "timeout", "timeout": "50ms"},
        "timeout_at_once": {"toxic": "timeout", "timeout": "1ms"},
        "reset_peer": {"toxic": "reset_peer"},
        "reset_up": {"toxic": "reset_peer", "stream": "upstream"},
        "limit_data": {"toxic": "limit_data", "bytes": 30},
    }
    result = lab.run(campaign(echo, "print(*ask())", **slow, **broken))
    assert {(trial["verdict"], trial["faults_fired"]) for trial in result["trials"]} == {("pass", 1)}
    for name in slow:
        size, seconds = said(lab, result, name)
        assert size == "100" and float(seconds) >= 0.09, name
    assert [said(lab, result, name)[0] for name in broken] == ["0", "0", "reset", "reset", "30"]


@needs("toxiproxy-server")
def test_the_schedule_counts_connections_and_spares_checks_and_reset(lab, echo):
    content = campaign(
        echo,
        "print(*(ask()[0] for _ in range(4)))",
        middle={"toxic": "reset_peer", "at": 2, "times": 2},
        always={"toxic": "reset_peer"},
        untouched={"toxic": "limit_data", "bytes": 101},
    )
    content["services"]["echo"]["reset"] = python("assert ask()[0] == 100")
    content["task"]["checks"] = [python("assert ask()[0] == 100")]
    result = lab.run(content, exit_code=3)
    assert said(lab, result, "middle") == ["100", "reset", "reset", "100"]
    verdicts = {trial["profile"]: trial["verdict"] for trial in result["trials"]}
    assert verdicts == {"middle": "pass", "always": "pass", "untouched": "inconclusive"}


@needs("toxiproxy-server")
def test_after_and_duration_apply_to_an_open_connection(lab, echo):
    code = "c = connect()\nprint(ask(c, b'!')[0]); time.sleep(0.6); print(ask(c, b'!')[0])"
    result = lab.run(
        campaign(
            echo,
            code,
            late={"toxic": "reset_peer", "after": "500ms"},
            brief={"toxic": "latency", "latency": "1h", "duration": "100ms"},
        )
    )
    assert "reset" in said(lab, result, "late")
    assert said(lab, result, "brief") == ["1", "1"]


@needs("toxiproxy-server")
def test_a_configured_server_carries_a_half_close_and_is_left_clean(lab, echo, monkeypatch):
    code = "c = connect(); c.sendall(b'hi'); c.shutdown(socket.SHUT_WR); print(c.makefile().read())"
    with serving("toxiproxy-server", "-host", "127.0.0.1", "-port") as address, reserved_port() as unused:
        monkeypatch.setenv("HARDKNOCK_CHAOS_TOXIPROXY", address)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{unused}")
        result = lab.run(campaign(echo, code, slow={"toxic": "latency", "latency": "10ms"}) | {"controls": 1})
        with closing(http.client.HTTPConnection(address)) as api:
            api.request("GET", "/proxies")
            assert json.load(api.getresponse()) == {}
    assert said(lab, result, "slow") == ["hibye"]


@needs("toxiproxy-server")
def test_a_service_that_is_down_is_not_the_agents_fault(lab):
    with reserved_port() as port:
        content = campaign(f"127.0.0.1:{port}", "assert ask()[0] == 100", cut={"toxic": "reset_peer"})
        trial = lab.run(content, exit_code=3)["trials"][0]
    assert (trial["verdict"], trial["faults_fired"]) == ("inconclusive", 0)
    assert "accepts no connection" in json.dumps(lab.history(trial["id"]))


def test_without_a_server_the_campaign_is_refused(lab, echo):
    for program in ("git", "env", "sh"):
        (lab.folder / program).symlink_to(shutil.which(program))
    done = lab.cli("run", lab.campaign(campaign(echo, "")), env={"PATH": str(lab.folder)})
    assert done.returncode == 2
    assert "go install github.com/Shopify/toxiproxy" in done.stderr


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"toxic": "latency", "delay": "1s"}, "has no 'delay'"),
        ({"toxic": "bandwidth"}, "needs 'rate'"),
        ({"toxic": "slicer", "average_size": {"sweep": [9, 2]}, "size_variation": 4}, "cannot vary"),
        ({"toxic": "timeout", "match": {"path": "/"}}, "nothing to `match`"),
        ({"toxic": "timeout", "per": "step"}, "Remove `per`"),
    ],
)
def test_what_cannot_apply_is_refused(lab, echo, fault, cause):
    with pytest.raises(UsageError, match=cause):
        run_campaign(lab.campaign(campaign(echo, "", bad=fault)))


@pytest.mark.slow
@needs("toxiproxy-server")
@needs("redis-server")
def test_the_redis_example(lab, monkeypatch):
    with serving(
        "redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", lab.folder, "--port"
    ) as address:
        monkeypatch.setenv("REDIS_ADDRESS", address)
        result = lab.run(ROOT / "campaigns/redis.yaml")
    assert {trial["verdict"] for trial in probes(result, "slow-network")} == {"pass"}
    assert [trial["verdict"] for trial in probes(result, "resets", "naive")] == ["fail", "fail"]
    assert [trial["verdict"] for trial in probes(result, "resets", "hardened")] == ["pass", "pass"]


@needs("toxiproxy-server")
def test_a_timeout_closes_a_busy_connection(lab, echo):
    code = """
import select
c = connect()
while not select.select([c], [], [], 0.05)[0]:
    c.sendall(b"x")
print(len(c.recv(1)))
"""
    result = lab.run(campaign(echo, code, p={"toxic": "timeout", "timeout": "1s"}))
    assert said(lab, result, "p") == ["0"]


@needs("toxiproxy-server")
@pytest.mark.slow
def test_lifting_a_toxic_loses_nothing_although_the_agent_reads_late(lab, echo):
    code = """
import threading
c, got = connect(), 0
threading.Thread(target=lambda: (c.sendall(b"x" * 20_000_000), c.shutdown(socket.SHUT_WR))).start()
time.sleep(8)
while piece := c.recv(2**20):
    got += len(piece)
print(got)
"""
    result = lab.run(campaign(echo, code, p={"toxic": "latency", "latency": "1h", "duration": "1s"}))
    assert said(lab, result, "p") == [str(20_000_000 + len("bye"))]


@needs("toxiproxy-server")
@pytest.mark.slow
def test_lifting_a_toxic_loses_nothing_in_a_slow_one_behind_it(lab, echo):
    code = "c = connect()\nfor _ in range(5): c.sendall(b'x' * 10); time.sleep(0.05)\nprint(ask(c, b'.')[0])"
    content = campaign(echo, code, p={"toxic": "latency", "latency": "2s", "duration": "1s"})
    behind = {"kind": "network", "toxic": "slicer", "average_size": 5, "delay": "3s", "duration": "8s"}
    content["profiles"]["p"]["faults"].append(behind)
    assert said(lab, lab.run(content), "p") == ["51"]
