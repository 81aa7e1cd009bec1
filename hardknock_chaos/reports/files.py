"""Writes a run's reports."""

import os
import re
from pathlib import Path

from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.summary import show_command, summarise
from hardknock_chaos.reports.text import to_json
from hardknock_chaos.results import RunResult

_REPORTS = ("result.json", "summary.md", "interactions.yaml", "report.html", "junit.xml")
_LONGEST_NAME = 60  # At four bytes a character, this still fits a file name.


def report_folder(out: Path | None, campaign: str, run: str) -> Path:
    name = re.sub(r"[^\w.-]+", "-", campaign)[:_LONGEST_NAME].strip(".-") or "campaign"
    return out or Path("reports", name, run)


def own_reports(out: Path | None) -> list[Path]:
    """Where reports of this run and of earlier ones lie."""
    in_out = [out.absolute() / name for name in _REPORTS] if out else []
    return [*Path("reports").absolute().glob("*/r-????????"), *in_out]


def prepare_folder(out: Path | None) -> None:
    """Refuses a place that cannot take the reports, before any trial is paid for."""
    folder = (out or Path("reports")).absolute()
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        trouble = "cannot be written" if existing.is_dir() else "is not a folder"
        raise UsageError(
            f"the reports cannot go to {folder}: {existing} {trouble}", "Name another folder with --out."
        )


def write_reports(result: RunResult, folder: Path) -> None:
    """A reader sees each file whole or not at all."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _replace(folder / "result.json", to_json(result.model_dump()))
        _replace(folder / "summary.md", to_markdown(summary := summarise(result)))
        if summary.interactions:
            _replace(folder / "interactions.yaml", summary.interactions_yaml)
        else:
            (folder / "interactions.yaml").unlink(missing_ok=True)
    except OSError as error:
        raise HarnessError(
            f"cannot write the reports to {folder}: {error.strerror or error}",
            f"The run is in the evidence: `{show_command(result.run)} --json` prints its result. "
            "Next time give --out a folder that can be written.",
        ) from error


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
