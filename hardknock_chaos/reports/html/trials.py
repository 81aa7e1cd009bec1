"""The list of trials, as data for the page's scripts."""

from hardknock_chaos.reports.html.packing import Marker, packed, sentence
from hardknock_chaos.reports.model.blocks import ProblemList, Summary
from hardknock_chaos.reports.wording.commands import from_report
from hardknock_chaos.reports.wording.findings import in_words
from hardknock_chaos.reports.wording.phrases import replay_command, show_command
from hardknock_chaos.reports.wording.text import one_line
from hardknock_chaos.reports.wording.trials import actor, trial_rows, verdict_word
from hardknock_chaos.results import RunResult

_LONGEST_REMARK = 200


def index(result: RunResult, summary: Summary, marked: Marker) -> str:
    """The packed list. A row is a trial's id, the number of its problem or 0, and then the positions in
    `texts` of its findings and its other fields."""
    blocks = (block for section in summary.sections for block in section.blocks)
    problems = [each for block in blocks if isinstance(block, ProblemList) for each in block.items]
    problem_of = {trial: each.number for each in problems for trial in each.trials}
    texts: dict[str, int] = {}

    def place(text: str) -> int:
        return texts.setdefault(text, len(texts))

    rows = []
    for trial, agent, condition, took, remark in trial_rows(result):
        # A set has too many tasks for the filter of agents, so they are searched for.
        who, task = (actor(trial), f"task {trial.task}") if trial.of_set else (agent, "")
        names = (verdict_word(trial)[0], who, trial.profile or trial.purpose, condition, took)
        fields = (*map(one_line, names), _short(sentence(marked(remark))), one_line(task))
        findings = [place(in_words(each)) for each in trial.findings if not trial.mutant]
        rows.append([trial.id, problem_of.get(trial.id, 0), findings, *map(place, fields)])
    titles = {each.number: sentence(each.title) for each in problems}
    commands = {"replay": from_report(replay_command("TRIAL")), "show": from_report(show_command("TRIAL"))}
    return packed({"texts": list(texts), "rows": rows, "problems": titles, **commands})


def _short(text: str) -> str:
    """The text cut by bytes, so that the list's size is bounded in any alphabet."""
    kept = text.encode()[:_LONGEST_REMARK].decode(errors="ignore")
    return text if kept == text else f"{kept}..."
