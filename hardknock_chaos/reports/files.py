"""A run's report files: where they go, and writing them."""

import json
import os
import re
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import TextIO

from hardknock_chaos.common import seeds
from hardknock_chaos.common.files import obstacle_to_writing_in, replacing
from hardknock_chaos.dojo.snapshots.own_output import REPORTS, is_users_file
from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.elsewhere import summarise_for_files
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.reports.wording.requirements import interactions_yaml
from hardknock_chaos.reports.wording.text import jsonable
from hardknock_chaos.results import RunResult

_LONGEST_NAME = 60  # At four bytes a character, this still fits a file name.


def report_folder(out: Path | None, campaign: str, run: str) -> Path:
    """Where a run's reports go. If another campaign has used the name, this one's folder is added to it."""
    if out:
        return out
    # Importing the store takes longer than checking a folder.
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.evidence.reading import campaign_files

    files = campaign_files(evidence_home())
    own = files.get(run)
    names = [campaign]
    if own:
        names += [f"{own.parent.name}-{campaign}", f"{seeds.derive(str(own)) >> 40:06x}-{campaign}"]
    for name in names:
        folder = Path("reports", re.sub(r"[^\w.-]+", "-", name)[:_LONGEST_NAME].strip(".-") or "campaign")
        present = {each.name for each in folder.glob("r-*")}
        if not own or next((file for each, file in files.items() if each in present), own) == own:
            break
    return folder / run


def own_reports(out: Path | None) -> list[Path]:
    """Where reports of this run and of earlier ones lie."""
    in_out = [out.absolute() / name for name in REPORTS] if out else []
    return [
        *Path("reports").absolute().glob("*/r-????????"),
        *(path for path in in_out if not is_users_file(path)),
    ]


def prepare_folder(out: Path | None) -> None:
    """Refuse a folder that cannot take the reports, before any trial is paid for."""
    folder = (out or Path("reports")).absolute()
    if obstacle := obstacle_to_writing_in(folder):
        raise UsageError(f"the reports cannot go to {folder}: {obstacle}", "Name another folder with --out.")


def write_reports(
    result: RunResult, folder: Path, warn: Callable[[str], None] = lambda _: None
) -> list[Path]:
    """Write every report, each one atomically. Timelines and earlier runs come from the evidence."""
    from hardknock_chaos.evidence.files.reports import TRIALS, write_trials
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.evidence.reading import (
        artifacts_of,
        artifacts_of_trial,
        runs_before,
        unparsed_artifacts_of,
    )
    from hardknock_chaos.reports.html.page import write_page
    from hardknock_chaos.reports.junit import to_junit

    summary, home = summarise_for_files(result), evidence_home()
    texts = {
        "summary.md": to_markdown(summary),
        "junit.xml": to_junit(result, summary),
        "interactions.yaml": interactions_yaml(result.interactions),
    }
    files = [folder / name for name in ("report.html", "result.json", TRIALS, *filter(texts.get, texts))]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in filter(is_users_file, files):
            warn(f"{file} was not a report, and is now {_set_aside(file)}. Give --out a folder of its own.")
        with replacing(folder / "result.json", disposable=True) as stream:
            _write_result(stream, result)
        with replacing(folder / TRIALS, disposable=True) as stream:
            groups = _most_wanted_first(result, texts["summary.md"])
            trials = (each for ids in groups for each in unparsed_artifacts_of(home, result.run, ids))
            write_trials(stream.buffer, result.run, trials)
        for name, text in texts.items():
            if text:
                with replacing(folder / name, disposable=True) as stream:
                    stream.write(text)
            elif not is_users_file(folder / name):
                (folder / name).unlink(missing_ok=True)
        with replacing(folder / "report.html", disposable=True) as stream:
            earlier, artifacts = runs_before(home, result), artifacts_of(home, result.run)
            write_page(stream, result, summary, earlier, artifacts, partial(artifacts_of_trial, home))
    except OSError as error:
        raise HarnessError(
            f"cannot write the reports to {folder}: {error.strerror or error}",
            f"The run is in the evidence: `{show_command(result.run)} --json` prints its result, and "
            f"`hardknock-chaos report {result.run} --out DIR` writes its reports to another folder.",
        ) from error
    return files


def _most_wanted_first(result: RunResult, summary: str) -> list[set[str]]:
    """The ids of the trials that the summary names, of the others that did not succeed, and of the rest."""
    named = set(re.findall("t-[0-9a-f]+", summary))
    failed = {each.id for each in result.trials if not each.succeeded} - named
    return list(filter(None, [named, failed, {each.id for each in result.trials} - named - failed]))


def _set_aside(file: Path) -> Path:
    names = (file.with_name(f"{file.name}.{number}") for number in count(1))
    return file.rename(next(name for name in names if not os.path.lexists(name)))


def _write_result(stream: TextIO, result: RunResult) -> None:
    """Write result.json one trial at a time, so that memory stays flat."""
    document = result.model_copy(update={"trials": []}).model_dump() | {"trials": result.trials}
    json.dump(document, stream, indent=2, default=jsonable)
    stream.write("\n")
