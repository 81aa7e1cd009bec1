"""Runs a command while llama.cpp serves the model on 127.0.0.1:8080. Meant for a network namespace.

Usage: serving.py COMMAND...

The server's log and its final metrics are left in the working folder.
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

INSTALLED = Path(__file__).resolve().parents[2] / ".venv" / "real-model"
SERVER = INSTALLED / "llama.cpp" / "bin" / "llama-server"
MODEL = INSTALLED / "model.gguf"
PORT = 8080
URL = f"http://127.0.0.1:{PORT}"
LOG, METRICS = Path("llama-server.log"), Path("llama-server.metrics")
# At temperature 0 the model answers alike each time. With one thread, none spins while the machine is busy.
OPTIONS = f"--port {PORT} --offline --no-ui --metrics --temp 0 --n-predict 64 --ctx-size 2048 --threads 1"


def _get(path: str) -> bytes:
    with build_opener(ProxyHandler({})).open(URL + path) as response:
        return response.read()


def _wait_until_loaded(server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with suppress(URLError):  # refused at first, then 503
            _get("/health")
            return
        time.sleep(0.1)
    sys.exit(f"llama-server exited {server.returncode}. See {LOG.resolve()}")


def main(command: list[str]) -> int:
    start = [SERVER, "--model", MODEL, *OPTIONS.split()]
    with LOG.open("w") as log, subprocess.Popen(start, env={}, stdout=log, stderr=log) as server:
        try:
            _wait_until_loaded(server)
            code = subprocess.call(command)
            METRICS.write_bytes(_get("/metrics"))
            return code
        finally:
            server.kill()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
