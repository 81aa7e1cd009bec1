"""A run's trials, or one trial, laid out for the terminal."""

from rich.console import RenderableType

from hardknock_chaos.analysis.side_by_side.counterparts import counterparts, needs_a_counterpart, twins_in
from hardknock_chaos.common.units import counted
from hardknock_chaos.evidence.store import StoredTrial
from hardknock_chaos.recipes.choice import recipe_for_trial
from hardknock_chaos.reports.model.scorecards import terms
from hardknock_chaos.reports.terminal.layout import COLOURS, Blocks, Remarked, cell, columns, unbroken
from hardknock_chaos.reports.terminal.recipes import recipe_lines
from hardknock_chaos.reports.wording import phrases
from hardknock_chaos.reports.wording.phrases import (
    compare_command,
    duration,
    replay_command,
    show_command,
    spending,
)
from hardknock_chaos.reports.wording.side_by_side import NO_COUNTERPART, counterpart
from hardknock_chaos.reports.wording.task_sets import has_a_name
from hardknock_chaos.reports.wording.timeline import LONG_MS, timeline
from hardknock_chaos.reports.wording.times import took
from hardknock_chaos.reports.wording.trials import actor, arm, condition, trial_rows, verdict_word
from hardknock_chaos.results import Contract, RunResult, Trial
from hardknock_chaos.results.base import WHOLE_SET

_LINE_STYLES = COLOURS | {"fault": "bold yellow", "reflex": "bold cyan", "note": "dim", "usage": "dim"}
_LONGEST_PROMPT = 240


def trial_list_blocks(result: RunResult) -> Blocks:
    listed = list(trial_rows(result))
    if not listed:
        return [[cell(f"{result.run} has no trials.")]]
    rows = []
    for each in listed:
        word, tone = verdict_word(each.trial)
        rows.append(
            (cell(each.trial.id, "cyan"), cell(word, COLOURS[tone]), each.agent, each.condition, each.took)
        )
    table = columns(rows, ("Trial", "Verdict", "Agent", "Condition", "Took"), keep=[0, 1, 4])
    return [[Remarked(table, ["", *(each.remark for each in listed)])]]


def trial_blocks(stored: StoredTrial, result: RunResult, *, full: bool) -> Blocks:
    trial, artifacts = stored.trial, stored.artifacts
    word, tone = verdict_word(trial)
    headline = f"{'MUTANT ' if trial.mutant else ''}{word.upper()}: {trial.reason}".removesuffix(": ")
    verdict: list[RenderableType] = [cell(headline, f"bold {COLOURS[tone]}")]
    if trial.mutant:
        verdict.append(cell("A mutant runs in place of the agent to test the checks, which must reject it."))
    elif trial.findings:
        verdict.append(
            columns([(name, trial.explanations.get(name, "")) for name in trial.findings], keep=[0])
        )
    is_named = trial.of_set or has_a_name(trial.task)
    facts = [
        ("Trial", f"{trial.id} of run {stored.run} ({result.campaign})"),
        ("Agent", actor(trial) + (f", on the task {trial.task}" if is_named else "")),
        ("Faults", _faults(trial, result)),
        ("Took", _took(trial)),
    ]
    if trial.clock_note:
        facts.append(("Clock", f"waited in real time: {trial.clock_note}"))
    if trial.lag_ms is not None and trial.load is not None:
        late = f"the harness ran at most {trial.lag_ms:.0f} ms late"
        facts.append(("Machine", f"load {trial.load:.1f} for each core; {late}"))
    if trial.purpose == "pair":
        facts.append(("Pair", _pairing(trial, result)))
    used = [counted(trial.model_calls, "model call")] if trial.model_calls else []
    used += [spending(trial.input_tokens, trial.output_tokens, trial.cost)] if trial.models else []
    if used:
        facts.append(("Used", ", ".join(used)))
    for contract in result.contracts:
        if contract.task == trial.subject_task:
            facts += _contract(contract, full)
    rows = timeline(artifacts.history, full=full)
    end_ms = max((line.at_ms or 0 for line in rows), default=0)
    lines = [
        [
            cell("" if line.at_ms is None else _moment(line.at_ms, end_ms), "dim"),
            *(cell(text, _LINE_STYLES.get(line.kind, "")) for text in (line.who, line.text)),
        ]
        for line in rows
    ]
    kept = {"--patch": artifacts.patch, "--output": artifacts.stdout + artifacts.stderr}
    more = [f"The agent's {flag[2:]}: {show_command(trial.id)} {flag}" for flag in kept if kept[flag]]
    if not trial.succeeded and not trial.mutant:
        more.append(f"Run it again: {replay_command(trial.id)}")
    if other := counterparts(result, [trial]).get(trial.id):
        more += [f"Compare it with {counterpart(other)}:", f"  {compare_command(trial.id, other.trial.id)}"]
    elif needs_a_counterpart(trial):
        more.append(NO_COUNTERPART)
    return [
        verdict,
        [columns(facts, keep=[0])],
        [columns(lines, keep=[0])] if lines else [],
        recipe_lines(recipe_for_trial(trial, result), result.recipe_check),
        [unbroken(hint, "dim") for hint in more],
    ]


def _moment(at_ms: float, end_ms: float) -> str:
    """Seconds, or h:mm:ss.mmm in a long trial. The page does the same."""
    if end_ms < LONG_MS:
        return f"{at_ms / 1000:6.2f}s"
    minutes, rest = divmod(round(at_ms), 60_000)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest / 1000:06.3f}"


def _contract(contract: Contract, full: bool) -> list[tuple[str, str]]:
    prompt = " ".join(contract.prompt.split())
    if len(prompt) > _LONGEST_PROMPT and not full:
        prompt = f"{prompt[:_LONGEST_PROMPT]}... (--full shows all)"
    rules = [
        f"{act} {' '.join(map(str, what.values())) or 'any' if isinstance(what, dict) else what}"
        for rule in contract.forbid
        for act, what in rule.items()
    ]
    facts = [
        ("Contract", contract.hash[: phrases.SHORT_HASH]),
        ("Template" if contract.task == WHOLE_SET else "Prompt", prompt),
        *terms(contract),
        ("Forbids", "; ".join(rules)),
    ]
    return [(name, text) for name, text in facts if text]


def _faults(trial: Trial, result: RunResult) -> str:
    if trial.profile is None and not trial.faults:
        return f"none (a {trial.purpose})"
    return f"{condition(trial, result.envelopes)}; {trial.faults_fired} fired"


def _took(trial: Trial) -> str:
    recovery = "" if trial.recovery_ms is None else f"; recovered in {duration(trial.recovery_ms)}"
    return took(trial) + recovery


def _pairing(trial: Trial, result: RunResult) -> str:
    twin = twins_in(result).get(trial.id)
    return f"{arm(trial)}; its twin is {twin}" if twin else arm(trial)
