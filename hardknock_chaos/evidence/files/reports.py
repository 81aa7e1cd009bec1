"""A run as its report folder holds it: result.json, and the trials' timelines and output in trials.zip.

The folder may come from another machine, so nothing here follows a path that is written in it."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.ids import LAST, REFLEX, RUN, TRIAL, prefix_for, the_only
from hardknock_chaos.evidence.migrations.format_1_codes import cause_of
from hardknock_chaos.evidence.store import StoredTrial
from hardknock_chaos.history import History
from hardknock_chaos.results import Reflex, RunResult, Trial

RESULT, TRIALS = "result.json", "trials.zip"
_PARTS = ("history.jsonl", "stdout", "stderr", "patch")
_MOST_BYTES = 50_000_000
_BYTES_OF_HEADERS = 1000
_START = re.compile(rb'\{\s*"format": ?(\d+),\s*"run": ?"r-')
_ID = re.compile("[rtx]-[0-9a-f]+")
_NOT_SEARCHED = {".git", ".venv", "node_modules", "__pycache__"}
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)
_AGAIN = "Download the whole report again."
Place = Path | zipfile.Path


def write_trials(stream: IO[bytes], run: str, trials: Iterable[tuple[str, Sequence[bytes]]]) -> None:
    """Write trials.zip from each trial's id and its history, stdout, stderr and patch. A trial that might
    take the file past its limit is left out, so give the most wanted first."""
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("run"), run)  # By this, the file is known as a report's.
        index = 0  # At most, the size of what follows the last trial.
        for id, parts in trials:
            if stream.tell() + index + sum(map(len, parts)) + 2 * _BYTES_OF_HEADERS > _MOST_BYTES:
                continue
            index += _BYTES_OF_HEADERS // 2
            for name, data in zip(_PARTS, parts, strict=True):
                if data or name == _PARTS[0]:  # A bare `ZipInfo` has a fixed date, so the bytes repeat.
                    archive.writestr(zipfile.ZipInfo(f"{id}/{name}"), data, zipfile.ZIP_DEFLATED, 1)


@dataclass(frozen=True)
class Report:
    """One run's report. It is read as `Evidence` is."""

    result: RunResult
    folder: Place

    @property
    def path(self) -> Path:
        """The folder, or the zip that holds it."""
        return self.folder if isinstance(self.folder, Path) else Path(str(self.folder.root.filename))

    def ids(self, typed: str, kinds: Sequence[str]) -> list[str]:
        result = self.result
        if typed == LAST:
            return [result.run] if RUN in kinds else []
        known = [result.run, *(each.id for each in result.trials), *(it.reflex_id for it in result.reflexes)]
        starts = tuple(filter(None, (prefix_for(typed, kind) for kind in kinds)))
        return [id for id in known if id.startswith(starts) and _ID.fullmatch(id)]

    async def resolve(self, typed: str, kinds: Sequence[str] = (RUN, TRIAL, REFLEX)) -> str:
        return _the_only(typed, self.ids(typed, kinds), kinds, self.path, [self.result.run])

    async def load_run(self, id: str) -> RunResult:
        await self.resolve(id, [RUN])
        return self.result

    def trial(self, id: str) -> Trial:
        return next(each for each in self.result.trials if each.id == id)

    async def load_trial(self, id: str) -> StoredTrial:
        trial = self.trial(id := await self.resolve(id, [TRIAL]))
        fix = f"Open its report.html at #{id}, or run the trial again with `replay` and the same --from."
        if not (file := self.folder / TRIALS).is_file():
            raise UsageError(
                f"{self.path} has no {TRIALS}, which holds the timelines. Version 0.1.0 wrote none", fix
            )
        with _decoding(file), file.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            names = set(archive.namelist())
            if f"{id}/{_PARTS[0]}" not in names:
                limit = f"{_MOST_BYTES // 10**6} MB"
                raise UsageError(f"{file} has no timeline of {id}: it keeps only what fits in {limit}", fix)
            history = History.from_jsonl(archive.read(f"{id}/{_PARTS[0]}").decode())
            stdout, stderr, patch = (
                archive.read(name) if (name := f"{id}/{part}") in names else b"" for part in _PARTS[1:]
            )
        return StoredTrial(self.result.run, self._campaign, trial, Artifacts(history, stdout, stderr, patch))

    async def load_reflex(self, id: str) -> Reflex:
        id = await self.resolve(id, [REFLEX])
        return next(each for each in self.result.reflexes if each.reflex_id == id)

    async def reflex_campaign(self, id: str) -> Path:
        return self._campaign

    @property
    def _campaign(self) -> Path:
        """Only to be shown."""
        return Path(self.result.checkout.campaign if self.result.checkout else "CAMPAIGN")


def find_report(source: Path, typed: str, kinds: Sequence[str]) -> tuple[Report, str]:
    """The newest report that has this id, and the whole id. It may lie anywhere in `source`, or in a zip."""
    if not source.exists():
        raise UsageError(f"{source} does not exist", "Give --from the report's folder, or its zip.")
    found: list[tuple[Report, str]] = []
    runs, flaws = [], list[UsageError]()
    wanted = b"" if typed == LAST else typed.strip().lower().encode(errors="replace")
    for folder in _folders(source):
        try:
            with _decoding(file := folder / RESULT):
                with file.open("rb") as stream:
                    if not (start := _START.match(head := stream.read(100))):
                        continue
                    data = head + stream.read()
                runs.append(data[start.end() - 2 :].partition(b'"')[0].decode())
                if wanted in data or not data.rstrip().endswith(b"\n}"):  # Parsing every one would be slow.
                    report = Report(_parsed(data, int(start[1]), file), folder)
                    found += ((report, id) for id in report.ids(typed, kinds))
        except UsageError as flaw:
            flaws.append(flaw)
    if flaws and not found:
        raise flaws[0]
    if not runs:
        raise UsageError(
            f"there is no report in {source.absolute()}",
            f"Put the folder that holds {RESULT} and report.html there, or name it or its zip with --from.",
        )
    found.sort(key=lambda each: each[0].result.started_at, reverse=True)
    ids = list(dict.fromkeys(id for _, id in found))
    _the_only(typed, ids[:1] if typed == LAST else ids, kinds, source, runs)
    return found[0]


def _parsed(data: bytes, format: int, file: Place) -> RunResult:
    if format > RunResult.model_fields["format"].default:
        raise UsageError(f"{file} has format {format}, from a newer version", "Upgrade hardknock-chaos.")
    document = json.loads(data)
    for trial in document["trials"]:  # Version 0.1.0 wrote no codes.
        if "cause" not in trial and trial["verdict"] not in ("pass", "degraded"):
            trial["cause"] = cause_of(trial["verdict"], trial["reason"])
    document["caveats"] = [{"code": "unclassified", **each} for each in document["caveats"]]
    return RunResult.model_validate(document)


def _the_only(typed: str, ids: Sequence[str], kinds: Sequence[str], source: Path, runs: Sequence[str]) -> str:
    fix = (
        f"Check that it is the right report. `hardknock-chaos show {runs[0]} --trials --from FOLDER` lists "
        "the trials of this one."
    )
    return the_only(typed, ids, kinds, f"the report{'s' * (len(runs) > 1)} in {source.absolute()}", fix)


def _folders(source: Path) -> Iterator[Place]:
    """Each folder with a result.json. A file of a report stands for its folder."""
    if source.is_file():
        is_part = source.name == TRIALS or (source.suffix != ".zip" and not zipfile.is_zipfile(source))
        if not is_part:
            with _decoding(source):
                yield from _in_zip(source)
        elif (source.parent / RESULT).is_file():
            yield source.parent
        return
    for top, folders, files in os.walk(source):
        folders[:] = sorted(set(folders) - _NOT_SEARCHED)
        if Path(top, RESULT).is_file():
            yield Path(top)
        for file in (Path(top, name) for name in files if name.endswith(".zip") and name != TRIALS):
            with suppress(*_UNREADABLE):  # It may be any zip of the user's.
                yield from _in_zip(file) if file.is_file() else ()


def _in_zip(file: Path) -> list[Place]:
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if f"/{name}".endswith(f"/{RESULT}")]
    return [zipfile.Path(file, name.removesuffix(RESULT)) for name in names]


@contextmanager
def _decoding(file: Place) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        why = (
            error.strerror if isinstance(error, OSError) and error.strerror else "it is cut short or damaged"
        )
        raise UsageError(f"cannot read {file}: {why}", _AGAIN) from error
