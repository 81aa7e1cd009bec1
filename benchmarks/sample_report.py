"""Remakes reports/sample/ from a run of the quickstart, and docs/report.png from the tutorial's scan.

python -m benchmarks.sample_report
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

from hardknock_chaos import run_campaign
from hardknock_chaos.evidence.store import read_evidence
from hardknock_chaos.reports.files import write_reports
from tests.reports.html.browser import launched, visit

ROOT = Path(__file__).resolve().parents[1]
PICTURE = {"width": 1000, "height": 720}
SERVER = "http://127.0.0.1:8700"


def hide_paths(database: Path, names: dict[str, str]) -> None:
    """In the evidence, since the page holds its trials compressed."""

    def hidden(text: str) -> str:
        for path, name in names.items():
            text = text.replace(path, name)
        return text

    def repacked(data: bytes) -> bytes:
        return zlib.compress(hidden(zlib.decompress(data).decode()).encode())

    with closing(sqlite3.connect(database)) as connection, connection:
        connection.create_function("hidden", 1, hidden)
        connection.create_function("repacked", 1, repacked)
        connection.execute("UPDATE runs SET result = hidden(result)")
        connection.execute("UPDATE trials SET trial = hidden(trial)")
        for column in ("history", "stdout", "stderr", "patch"):
            connection.execute(f"UPDATE artifacts SET {column} = repacked({column})")


def scan_the_example(folder: Path) -> Path:
    shutil.copytree(ROOT / "fixtures/refunds", folder)
    identity = ["-c", "user.name=Example", "-c", "user.email=example@example.com"]
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--message", "Add the agent"]):
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "OPENAI_BASE_URL": f"{SERVER}/v1", "SHOP_URL": f"{SERVER}/shop"}
    scan = ["hardknock-chaos", "scan", "--out", "report", "--", "python", "agent.py", "Refund order 7"]
    with subprocess.Popen([sys.executable, "services.py"], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            if not server.stdout.readline():
                sys.exit(f"The example's server cannot listen on {SERVER}.")
            subprocess.run(scan, cwd=folder, env=env, check=True)
        finally:
            server.terminate()
    return folder / "report/report.html"


def photograph(report: Path, picture: Path) -> None:
    with launched("chromium") as browser:
        page, _ = visit(browser, report, viewport=PICTURE)
        page.screenshot(path=picture)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HARDKNOCK_CHAOS_HOME=f"{scratch}/evidence", XDG_CACHE_HOME=f"{scratch}/cache")
        run = run_campaign(ROOT / "campaigns/quickstart.yaml", out=scratch).run
        names = {scratch: "SCRATCH", sys.prefix: "VENV", str(ROOT): "CHECKOUT"}
        hide_paths(Path(scratch, "evidence/evidence.db"), names)
        result = read_evidence(lambda evidence: evidence.load_run(run))
        write_reports(result, ROOT / "reports/sample")
        photograph(scan_the_example(Path(scratch, "refunds")), ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
