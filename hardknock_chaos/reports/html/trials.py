"""The list of trials, as data for report.js."""

import base64
import json
import zlib

from hardknock_chaos.reports.wording.findings import in_words
from hardknock_chaos.reports.wording.phrases import replay_command, show_command
from hardknock_chaos.reports.wording.text import one_line
from hardknock_chaos.reports.wording.trials import actor, trial_rows, verdict_word
from hardknock_chaos.results import RunResult

_LONGEST_FIELD = 120


def packed(document: object) -> str:
    """Compressed JSON in base64, which cannot close the element around it, whatever an agent printed."""
    return base64.b64encode(zlib.compress(json.dumps(document, separators=(",", ":")).encode(), 4)).decode()


def index(result: RunResult) -> str:
    """The packed list. A row is a trial's id, then the positions of its other fields in `texts`."""
    texts: dict[str, int] = {}
    rows = []
    for trial, agent, *rest in trial_rows(result):
        # A set has too many tasks for the filter of agents, so they are searched for.
        who, task = (actor(trial), f"task {trial.task}") if trial.of_set else (agent, "")
        fields = (verdict_word(trial)[0], who, trial.profile or trial.purpose, *rest, task)
        findings = [
            texts.setdefault(in_words(each), len(texts)) for each in trial.findings if not trial.mutant
        ]
        rows.append([trial.id, *(texts.setdefault(text, len(texts)) for text in fields), findings])
    commands = {"replay": replay_command(""), "show": show_command("")}
    return packed({"texts": [_short(one_line(text)) for text in texts], "rows": rows, **commands})


def _short(text: str) -> str:
    """The text cut by bytes, so that the list's size is bounded in any alphabet."""
    kept = text.encode()[:_LONGEST_FIELD].decode(errors="ignore")
    return text if kept == text else f"{kept}..."
