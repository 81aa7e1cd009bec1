"""The scorecards: a section for each task."""

from collections.abc import Iterator

from hardknock_chaos.analysis.scorecard import is_planned
from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.model import blocks
from hardknock_chaos.reports.model.blocks import Paragraph, Rank, Section, Table, TableRow
from hardknock_chaos.reports.wording.phrases import duration, money
from hardknock_chaos.reports.wording.ranking import comparisons, setting_of, spending_comparisons
from hardknock_chaos.reports.wording.spending import figure
from hardknock_chaos.results import Contract, RunResult, Scorecard, percentage

_UNKNOWN = "unknown"
_SHOWN_K = 3


def tasks(result: RunResult) -> list[str]:
    named = [each.task for each in result.contracts] + [each.task for each in result.scorecards]
    return list(dict.fromkeys(named))


def sections(result: RunResult, rank: Rank) -> Iterator[Section]:
    contracts, names = {each.task: each for each in result.contracts}, tasks(result)
    for task in names:
        label = task if len(names) > 1 else ""
        facts = [*terms(contracts.get(task)), *_mutants(result, task)]
        content = [
            *(Paragraph(text, name) for name, text in facts),
            *_scores(result, task, label),
            *map(Paragraph, comparisons(result, task)),
            *map(Paragraph, spending_comparisons(result, task)),
            *map(Paragraph, _uncounted_controls(result, task)),
        ]
        yield Section("scorecards", "Scorecard", rank, content, label)


def terms(contract: Contract | None) -> list[tuple[str, str]]:
    said = {"Decision": contract.decision, "Cohort": contract.cohort} if contract else {}
    return [(name, " ".join(text.split())) for name, text in said.items() if text]


def _scores(result: RunResult, task: str, label: str) -> Iterator[blocks.Block]:
    cards = [card for card in result.scorecards if card.task == task]
    if not cards:
        return
    k = max(2, min([_SHOWN_K, *(len(card.pass_k) for card in cards if card.pass_k and card.pass_k[1:])]))
    results, effort = [], []
    for card in cards:
        who, outcome = card.agent + setting_of(result, card), _outcome(card)
        case = ": ".join(filter(None, ("scorecard", label, who)))
        results.append(TableRow((who, *_results(card, k)), outcome, card.example, case))
        effort.append(TableRow((who, *_effort(card)), outcome))
    interval = f"{percentage(result.confidence)} interval"
    yield Table(("Agent", "Accepted", interval, f"pass^{k}", "False successes", "Delay p50 / p95"), results)
    yield Table(("Agent", "Rescues needed", "Tokens in / out", "Cost", "Per accepted"), effort)


def _outcome(card: Scorecard) -> str:
    """`pass` if every planned trial was accepted, `fail` if one was rejected, and else `unknown`."""
    if card.accepted < card.judged:
        return "fail"
    return "pass" if card.fixed_size and not card.inconclusive else _UNKNOWN


def _percent(share: float) -> str:
    """A whole percentage. Rounding must not turn "nearly" into "always" or "never"."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.01), 0.99):.0%}"


def _results(card: Scorecard, k: int) -> list[str]:
    planned = card.judged + card.unjudged
    accepted = _UNKNOWN if card.share is None else f"{card.accepted}/{planned} ({_percent(card.share)})"
    stopped = 0 if card.finished is None else card.accepted - card.finished
    counts = {"not judged": card.inconclusive, "met no fault": card.unexercised, "by stopping": stopped}
    asides = [f"{count} {what}" for what, count in counts.items() if count]
    if not card.fixed_size:
        asides.append("partial")
    delays = [duration(each) for each in (card.p50_ms, card.p95_ms) if each is not None]
    return [
        ", ".join([accepted, *asides]),
        " to ".join(map(_percent, card.interval)) if card.interval else _UNKNOWN,
        _percent(card.pass_k[k - 1]) if card.pass_k and len(card.pass_k) >= k else _UNKNOWN,
        _UNKNOWN if card.false_successes is None else str(card.false_successes),
        " / ".join(delays) or _UNKNOWN,
    ]


def _effort(card: Scorecard) -> list[str]:
    counts = card.rescues.model_dump().items() if card.rescues else ()
    needed = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts if count)
    rescues = needed or ("none seen" if card.rescues else _UNKNOWN)
    tokens = _UNKNOWN if card.input_tokens is None else f"{card.input_tokens:,} / {card.output_tokens:,}"
    each = money(card.cost_per_accepted)
    if card.cost is not None and card.cost_per_accepted is None:
        each = "none finished" if card.accepted else "none accepted"
    if card.calls_per_accepted:
        calls = figure("model_calls", card.calls_per_accepted)
        each = counted(calls, "call") + ("" if card.cost_per_accepted is None else f", {each}")
    return [rescues, tokens, money(card.cost), each]


def _uncounted_controls(result: RunResult, task: str) -> Iterator[str]:
    controls = (each for each in result.trials if each.purpose == "control" and each.subject_task == task)
    if again := sum(not is_planned(each) for each in controls):
        yield f"Not counted here: {counted(again, 'more control')} that ran because of earlier results."


def _mutants(result: RunResult, task: str) -> list[tuple[str, str]]:
    outcomes: dict[str, str] = {}
    for mutant in result.mutants:  # the one that does nothing is tried twice, and the worse outcome stands
        if mutant.task == task and outcomes.get(mutant.name, "rejected") == "rejected":
            outcomes[mutant.name] = mutant.outcome
    rejected = list(outcomes.values()).count("rejected")
    names = [
        name if how == "rejected" else f"{name} ({how.upper()})" for name, how in sorted(outcomes.items())
    ]
    return [("Mutants", f"{rejected} of {len(names)} rejected: {', '.join(names)}")] if names else []
