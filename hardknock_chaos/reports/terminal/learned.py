"""The stored reflexes, laid out for the terminal."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from rich.console import RenderableType

from hardknock_chaos.evidence.firings import Firings
from hardknock_chaos.reports.terminal.layout import Blocks, Rows, cell, colour, columns, unbroken
from hardknock_chaos.reports.terminal.recipes import recipe_lines
from hardknock_chaos.reports.wording import fixes
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.reports.wording.recipes import arm_command
from hardknock_chaos.results import Comparison, RecipeCheck, Reflex, Scope
from hardknock_chaos.studies.fixes.wording import described

_GAINS = {1: "won", 0: "tied", -1: "lost", None: "not judged"}
_ALONE = {0: "clean", -1: "failed", None: "not judged"}
STALE = "The agent, its model or the task's checks have changed since. Run the campaign again."
TIMELINE = f"A trial's timeline: {show_command('TRIAL')}"


def reflexes_blocks(reflexes: Sequence[Reflex]) -> Blocks:
    if not reflexes:
        return [[cell("No reflexes yet. A run proposes them from the trials that fail under a fault.")]]
    rows: Rows = [
        (
            cell(each.reflex_id, "cyan"),
            cell(fixes.standing(each), colour(each.status)),
            each.agent,
            each.profile,
            fixes.proposal(each),
        )
        for each in reflexes
    ]
    return [
        [columns(rows, ("Reflex", "Status", "Agent", "Profile", ""), keep=[0])],
        [unbroken("For a reflex's trials: hardknock-chaos reflex show ID", "dim")],
    ]


def reflex_blocks(reflex: Reflex, campaign_file: Path, firings: Firings | None = None) -> Blocks:
    scope = reflex.scope or Scope(agent=reflex.agent, service=reflex.service)
    facts: Rows = [
        ("Status", cell(fixes.standing(reflex), f"bold {colour(reflex.status)}")),
        *([("Stale", STALE)] if reflex.stale else []),
        *([("Why", reflex.reason)] if reflex.reason else []),
        *([("Needs", reflex.needs)] if reflex.needs else []),
        *((label.capitalize(), text) for label, text in fixes.effect(reflex, "at its run's target")),
        ("For", f"{scope_in_words(scope)}, profile {reflex.profile}"),
        ("Trigger", reflex.trigger_condition),
        ("Seen in", f"{' '.join(reflex.provenance.get('trials', ()))} of {reflex.provenance.get('run')}"),
    ]
    hints = [TIMELINE]
    if reflex.status in ("candidate", "undecided") and not reflex.needs and not reflex.stale:
        hints.append(f"Test it: hardknock-chaos reflex verify {reflex.reflex_id}")
    if reflex.status == "supported" and not reflex.armed and not reflex.stale:
        hints.append(f"Put it to work under `guard`: {arm_command(reflex)}")
    recipe = None if reflex.stale or reflex.status == "contradicted" else reflex.recipe
    check = RecipeCheck.of(os.path.relpath(campaign_file)) if campaign_file.is_file() else None
    return [
        [cell(f"{reflex.reflex_id}: {reflex.summary}", "bold")],
        [columns(facts, keep=[0])],
        [cell("Strategy", "bold"), columns((key, _plain(value)) for key, value in reflex.strategy.items())],
        *(_pairs(record) for record in reflex.comparisons),
        _firings(firings) if firings and firings.outcomes else [],
        recipe_lines(recipe, check),
        [unbroken(hint, "dim") for hint in hints],
    ]


def _firings(firings: Firings) -> list[RenderableType]:
    counts = ", ".join(f"{count} {outcome}" for outcome, count in firings.outcomes.items())
    latest = [(each.at, each.campaign, each.action, each.outcome, each.after) for each in firings.latest]
    return [cell(f"Under guard: {counts}. The latest:", "bold"), columns(latest)]


def scope_in_words(scope: Scope) -> str:
    models = " and ".join(scope.models)
    parts = {"agent": scope.agent, "version": scope.version, "model": models, "service": scope.service}
    return ", ".join(f"{name} {value}" for name, value in parts.items() if value)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _pairs(record: Comparison) -> list[RenderableType]:
    rows = [
        (
            (_GAINS if pair.untreated else _ALONE)[pair.gain],
            f"with {pair.treated}",
            f"without {pair.untreated}" if pair.untreated else "",
        )
        for pair in record.pairs
    ]
    return [cell(described(record), "bold"), *([columns(rows)] if rows else [])]
