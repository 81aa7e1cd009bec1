"""Remakes reports/sample/ and docs/report.png from a run of the quickstart.

python -m benchmarks.sample_report
"""

import os
import sqlite3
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
WIDTH = 1100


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


def photograph(report: Path, picture: Path) -> None:
    with launched("chromium") as browser:
        page, _ = visit(browser, report, viewport={"width": WIDTH, "height": 800})
        charts = page.locator("#counts").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": charts["y"] + charts["height"] + 20}
        page.screenshot(path=picture, full_page=True, clip=clip)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HARDKNOCK_CHAOS_HOME=f"{scratch}/evidence", XDG_CACHE_HOME=f"{scratch}/cache")
        run = run_campaign(ROOT / "campaigns/quickstart.yaml", out=scratch).run
        names = {scratch: "SCRATCH", sys.prefix: "VENV", str(ROOT): "CHECKOUT"}
        hide_paths(Path(scratch, "evidence/evidence.db"), names)
        result = read_evidence(lambda evidence: evidence.load_run(run))
        report, *_ = write_reports(result, ROOT / "reports/sample")
    photograph(report, ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
