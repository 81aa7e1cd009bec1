"""Sending model_client.py's requests to model_server.py, through a whole run of ours or through mitmdump."""

import json
import os
import shlex
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness.row import COMMAND, peer
from benchmarks.harness.running import scratch

_HERE = Path(__file__).parent
_CLIENT = [sys.executable, "-IS", str(_HERE / "model_client.py")]
_ROUNDS = 3
_FEW = 50

Load = tuple[int, str]
"""How many requests, and their query."""


@dataclass(frozen=True)
class Reply:
    """One reply, as the client timed it."""

    sent: float
    seconds: float
    size: int


@dataclass(frozen=True)
class GatewayRun:
    """One run's replies, and the costs of the command's own process without its agents."""

    replies: list[list[Reply]]
    """One list for each agent."""
    cpu_seconds: float
    peak_bytes: int


@contextmanager
def model_server() -> Iterator[str]:
    with subprocess.Popen([sys.executable, _HERE / "model_server.py"], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def through_gateway(
    url: str,
    requests: int,
    query: str = "",
    *,
    fault: dict[str, Any] | None = None,
    service: dict[str, Any] | None = None,
    trials: int = 1,
    jobs: int = 1,
    verdict: str = "pass",
) -> GatewayRun:
    """Run a campaign. Every trial must get `verdict`, which is `pass` only if the fault fired."""
    with scratch() as folder:
        name = str(folder)
        (folder / "workspace").mkdir()
        (folder / "workspace/README").write_text("A workspace.\n")
        command = f'{shlex.join(_CLIENT)} "$HK_LLM_URL" {shlex.join([str(requests), query, name])}'
        campaign = {
            "name": "bench",
            "workspace": "workspace",
            "agent": {"command": command, "timeout": "5m"},
            "services": {"llm": {"url": f"{url}/v1", "protocol": "openai", **(service or {})}},
            "task": {"prompt": "Ask.", "degraded_after": "5m"},
            "controls": 0 if fault else trials,
            **({"profiles": {"struck": {"faults": [fault]}}, "repeats": trials} if fault else {}),
        }
        (folder / "bench.yaml").write_text(json.dumps(campaign))
        environment = {"PATH": os.environ["PATH"], "HOME": name, "BENCH_KEY": "sk-" + "dummy" * 9}
        arguments = [COMMAND, "run", "bench.yaml", "--json", f"--jobs={jobs}"]
        with (
            (folder / "result.json").open("w") as result,
            (folder / "errors").open("w") as errors,
            subprocess.Popen(arguments, cwd=folder, env=environment, stdout=result, stderr=errors) as run,
        ):
            cpu_seconds, peak_bytes = _costs_at_exit(run.pid)
        printed = (folder / "result.json").read_text()
        verdicts = [trial["verdict"] for trial in json.loads(printed or "{}").get("trials", [])]
        if verdicts != [verdict] * trials:
            sys.exit(
                f"The trials were not all '{verdict}'.\n{(folder / 'errors').read_text()}{printed[-3000:]}"
            )
        return GatewayRun(_replies(folder), cpu_seconds, peak_bytes)


def marginal_microseconds(load: Callable[[int], Load], ours: int, theirs: int) -> tuple[float, float]:
    """The CPU time of each further unit of load, for us and for mitmdump, over so many more units.

    Start-up cancels in the difference. The two take turns, and each figure is the median of its rounds.
    """
    our_rounds, their_rounds = [], []
    with model_server() as url, _mitmdump(url) as through_mitmdump:
        through_mitmdump(*load(_FEW))  # warms it up
        for _ in range(_ROUNDS):
            few, many = (through_gateway(url, *load(count)).cpu_seconds for count in (_FEW, _FEW + ours))
            our_rounds.append((many - few) / ours * 1e6)
            few, many = (through_mitmdump(*load(count)) for count in (_FEW, _FEW + theirs))
            their_rounds.append((many - few) / theirs * 1e6)
    return statistics.median(our_rounds), statistics.median(their_rounds)


@contextmanager
def _mitmdump(url: str) -> Iterator[Callable[[int, str], float]]:
    """Start a quiet mitmdump, and give a function that sends a load through it and returns its CPU
    seconds."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def send_load(requests: int, query: str) -> float:
        before = _cpu_seconds(process)
        subprocess.run([*_CLIENT, f"http://127.0.0.1:{port}", str(requests), query, folder], check=True)
        return _cpu_seconds(process) - before

    with scratch() as folder:
        arguments = [peer("mitmproxy", "mitmdump"), "--quiet", f"--mode=reverse:{url}@127.0.0.1:{port}"]
        arguments += ["--set", "stream_large_bodies=1", "--set", f"confdir={folder}"]
        with subprocess.Popen(arguments) as proxy:
            try:
                process = psutil.Process(proxy.pid)
                while not process.net_connections():
                    if proxy.poll() is not None:
                        sys.exit("mitmdump did not start.")
                    time.sleep(0.05)
                yield send_load
            finally:
                proxy.kill()


def _costs_at_exit(pid: int) -> tuple[float, int]:
    """A process's CPU seconds and peak bytes, read before `wait` can add its children's time."""
    peak_kilobytes = 0
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        status = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2]
        peak_kilobytes = int(status.split()[0]) if status else peak_kilobytes
        time.sleep(0.02)
    return _cpu_seconds(psutil.Process(pid)), peak_kilobytes * 1024


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def _replies(folder: Path) -> list[list[Reply]]:
    tables = (map(str.split, path.read_text().splitlines()) for path in folder.glob("*.replies"))
    return [[Reply(float(sent), float(took), int(size)) for sent, took, size in table] for table in tables]
