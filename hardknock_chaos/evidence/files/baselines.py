"""Reads and writes baselines: small, stable files that are fit to commit."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardknock_chaos.common.files import obstacle_to_writing_in, replacing
from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.evidence.files.versioned import VersionedJson
from hardknock_chaos.faults.registry import FAULTS, faults_from
from hardknock_chaos.results.gate import Baseline

FORMAT = 3
MAX_BYTES = 50 * 2**20


def read_baseline(path: Path) -> Baseline:
    fix = "Record it again with `hardknock-chaos baseline CAMPAIGN --file FILE`."
    return VersionedJson("baseline", FORMAT, MAX_BYTES, _build, fix).read(path)


def _build(document: dict[str, Any]) -> Baseline:
    """Formats 1 and 2 need no more than the model's defaults, which say what those formats meant."""
    baseline = Baseline.model_validate(document)
    for condition in baseline.conditions:
        faults_from(each for each in condition.faults if FAULTS.get(each["kind"]))  # Plugins may be gone.
        counts = [(condition.successes, condition.trials), *filter(None, [condition.later])]
        if not all(0 < successes <= trials for successes, trials in counts):
            raise ValueError("a condition has impossible counts")
        if bool(condition.profile) != bool(condition.faults):
            raise ValueError("a condition has lost its profile or its faults")
        if condition.tasks and not baseline.passed_tasks.get(condition.agent):
            raise ValueError("a task set's condition has lost the tasks that passed")
    return baseline


def check_replaceable(path: Path) -> Baseline | None:
    """The baseline that is there, if any. Any other file is refused, before a trial is paid for."""
    if obstacle := obstacle_to_writing_in(path.parent):
        raise UsageError(f"the baseline cannot go to {path}: {obstacle}", "Name another file.")
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} exists, and is no baseline", "Name a plain file.")
    if path.exists() and path.stat().st_size:
        try:
            return read_baseline(path)
        except UsageError as error:
            if _was_a_baseline(path):
                cause = f"{path} is a baseline that is damaged, or from a newer version"
                raise UsageError(cause, "Delete it, or give --file another path.") from error
            raise UsageError(f"{path} exists, and is no baseline", "Give --file another path.") from error
    return None


def _was_a_baseline(path: Path) -> bool:
    """Whether a file starts with a baseline's keys, which outlast a merge conflict or a cut."""
    with suppress(OSError), path.open("rb") as file:
        head = file.read(1000)
        return b'"baseline":' in head and b'"pins":' in head
    return False


def write_baseline(path: Path, baseline: Baseline) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            stream.write(_to_text(baseline))
    except OSError as error:
        cause = f"cannot write the baseline {path}: {error.strerror}"
        raise HarnessError(cause, "Check the disk.") from error


def _to_text(baseline: Baseline) -> str:
    """The JSON with one condition on each line, so that a diff shows which one changed."""
    of_a_set = set() if baseline.passed_tasks else {"passed_tasks", "tasks"}
    head = json.dumps(baseline.model_dump(exclude={"conditions", *of_a_set}), indent=2)
    rows = ",\n".join(f"    {json.dumps(each.model_dump(exclude=of_a_set))}" for each in baseline.conditions)
    return f'{head[:-2]},\n  "conditions": [\n{rows}\n  ]\n}}\n'
