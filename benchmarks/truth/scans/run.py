"""One agent through the installed `scan`, against a model and a shop that count their calls."""

import json
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.real import run_command
from benchmarks.truth.scans.claims import of_scan
from benchmarks.truth.scans.oracle import PROFILES, Step
from hardknock_chaos.results import RunResult

SCENARIO = "scan: generated"

_KEY = "made-up-7Qm2Xc9Lp4Vt8Rb3"


class _Counting(HTTPServer):
    calls = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: _Counting

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.server.calls += 1
        message = {"role": "assistant", "content": f"Answer {self.server.calls} is that the order was late."}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        completion = {"id": "c", "object": "chat.completion", "model": "m", "choices": [choice]}
        body = json.dumps({"refunded": True} if "refunds" in self.path else completion).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def _serving() -> Iterator[_Counting]:
    with _Counting(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def try_scan(
    steps: Sequence[Step], folder: Path, profiles: Sequence[str] = PROFILES
) -> tuple[RunResult, list[Answer]]:
    shutil.copy(Path(__file__).with_name("agent.py"), folder)
    (folder / "steps.json").write_text(json.dumps([asdict(each) for each in steps]))
    only = [f"--only={each}" for each in profiles]
    with _serving() as model, _serving() as shop:
        variables = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": _KEY, "SHOP_URL": shop.url}
        result = run_command(["scan", *only, "--", sys.executable, "-IS", "agent.py"], folder, variables)
    seen = {"openai": model.calls, "shop": shop.calls}
    is_one_run = seen == {name: sum(each.service == name for each in steps) for name in seen}
    leaks = [each.name for each in folder.rglob("*") if each.is_file() and _KEY.encode() in each.read_bytes()]
    return result, [
        *of_scan(steps, profiles, result),
        Answer("scan: one real run", True, Side(0, None if is_one_run else f"the servers saw {seen}")),
        Answer("scan: no key written", True, Side(0, f"the key is in {leaks}" if leaks else None)),
    ]
