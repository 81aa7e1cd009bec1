"""How a run speeds up with workers, and what a trial costs the coordinator. Linux only.

python -m benchmarks.cluster [--sleep SECONDS]
"""

import argparse
import json
import os
import resource
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from tests.cluster.parts import Cluster

TRIALS, THREADS = 16, 2
FEW, MANY = 10, 160


def run(cluster, command, trials):
    """The whole command's seconds, and the CPU seconds of the coordinator and of the scheduler."""

    def cpu():
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ended.ru_utime + ended.ru_stime, sum(psutil.Process(cluster.scheduler.pid).cpu_times()[:2])

    file = cluster.hidden / "campaign.yaml"
    limits = {"trials": trials, "concurrency": 8}
    file.write_text(json.dumps({"agent": {"command": command}, "controls": trials, "limits": limits}))
    before, began = cpu(), time.monotonic()
    stdout, stderr = cluster.popen(file).communicate()
    seconds = time.monotonic() - began
    assert [each["verdict"] for each in json.loads(stdout)["trials"]] == ["pass"] * trials, stderr
    return seconds, *(now - then for now, then in zip(cpu(), before, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sleep", type=int, default=10, help="how many seconds each agent takes")
    sleep = parser.parse_args().sleep
    with tempfile.TemporaryDirectory() as name:
        (home := Path(name, "coordinator")).mkdir()
        own = {"XDG_CACHE_HOME": str(home / "cache"), "HARDKNOCK_CHAOS_HOME": str(home / "evidence")}
        with closing(Cluster(Path(name), home, env=own)) as cluster:
            print(f"{TRIALS} trials that sleep {sleep} s, {THREADS} threads a worker")
            first = None
            for workers, names in ((1, "a"), (2, "b"), (4, "cd")):
                cluster.add_workers(*names, threads=THREADS)
                log = Path(name, f"times-{workers}")
                command = f'date +%s.%N >> "{log}"; sleep {sleep}; date +%s.%N >> "{log}"'
                whole = run(cluster, command, TRIALS)[0]
                times = [float(line) for line in log.read_text().split()]
                span = max(times) - min(times)
                first = first or (whole, span)
                print(
                    f"{workers} workers: whole command {whole:.1f} s, {first[0] / whole:.2f}x; "
                    f"first agent to last {span:.1f} s, {first[1] / span:.2f}x; load {os.getloadavg()[0]:.1f}"
                )
            few, many = (run(cluster, "true", trials) for trials in (FEW, MANY))
            for index, who in ((1, "coordinator"), (2, "scheduler")):
                print(f"{who}: {(many[index] - few[index]) / (MANY - FEW) * 1000:.1f} ms of CPU per trial")


if __name__ == "__main__":
    main()
