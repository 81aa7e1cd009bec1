"""Requirements and interactions in plain words."""

from collections.abc import Sequence

import yaml

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.wording import envelopes, scope, task_sets
from hardknock_chaos.reports.wording.faults import describe
from hardknock_chaos.results import Envelope, Interaction, Requirement
from hardknock_chaos.results.base import RECORDED


def share_of(requirements: Sequence[Requirement], outcome: str) -> str | None:
    """A sentence on how many requirements had this outcome. None if none had."""
    count = sum(each.outcome == outcome for each in requirements)
    return f"{count} of {counted(len(requirements), 'requirement')} {outcome}." if count else None


def requirement_text(requirement: Requirement, envelope: Envelope | None) -> str:
    what = "must hold" if requirement.profile else "must succeed"
    where = ""
    if envelope and requirement.level is not None:
        what += f" up to level {envelopes.level_text(envelope, requirement.level)}"
    if envelope and requirement.decided_at is not None:
        where = f" at {envelopes.level_text(envelope, requirement.decided_at)}"
        if requirement.by_search:
            where += " or harder" if requirement.outcome == "met" else " or milder"
    if envelope and requirement.fixed:
        where += f" with {envelopes.fixed_text(envelope, requirement.fixed)}"
    judged = requirement.successes + requirement.failures
    counts = f"{requirement.successes}/{judged} passed{where}" if judged else "no trial was judged"
    coverage, is_met = requirement.coverage, requirement.outcome == "met"
    faults = envelope.faults if envelope else ()
    steps = scope.where_it_held(coverage, faults) if is_met else scope.where_it_broke(coverage)
    counts += f",{steps}" if steps and where else steps
    if is_met and coverage and coverage.moved and coverage.certified < coverage.struck:
        counts += f" (certified at {coverage.certified} of those)"
    if requirement.unjudged and judged:
        counts += f", and {requirement.unjudged} more could not be judged"
    points = [each for each in envelope.points if each.level == requirement.decided_at] if envelope else []
    is_idle = (envelope and not envelope.exercised) or any("not_exercised" in at.findings for at in points)
    if requirement.passes_needed:
        counts += f"; needs {counted(requirement.passes_needed, 'more pass', 'more passes')}"
    elif requirement.outcome == "undecided" and requirement.failures and coverage and coverage.fails_together:
        counts += " with the fault at every step, and no one step was shown to be the cause"
    elif requirement.outcome == "undecided" and is_idle and not requirement.unjudged:
        counts += ", but a fault never fired" if judged else f"{where}, as a fault never fired"
    elif requirement.outcome == "undecided" and requirement.basis in RECORDED and not requirement.unjudged:
        counts += ", but replays cannot show how often the live model succeeds"
    elif requirement.outcome == "undecided" and judged and not requirement.unjudged:
        counts += ", but its last trials said nothing of the fault"
    provisos = [
        *scope.spot_checks(
            requirement.milder, f"{'required' if requirement.by_harder_level else 'milder'} level"
        ),
        *scope.staying_under(points if is_met else []),
        *scope.untried(points if is_met else []),
        *scope.limits_of_holding(coverage if is_met else None),
        *scope.script_went_on(coverage, *points),
        *scope.recording(requirement.basis, holds=is_met),
        *task_sets.tried(requirement.tasks),
    ]
    return "; ".join([f"{what}: {counts}", *provisos])


def interaction_text(interaction: Interaction) -> str:
    faults = " + ".join(describe(dict(fault)) for fault in interaction.as_profile["faults"])
    failed = f"{interaction.failures} of {interaction.trials} failed"
    return f"fail together: {faults} ({failed}; less often with any one removed)"


def interactions_yaml(interactions: Sequence[Interaction]) -> str:
    """The interactions as profiles for a campaign. Faults that several agents fail under appear once."""
    profiles = {f"{each.profile}-{'-'.join(map(str, each.faults))}": each.as_profile for each in interactions}
    return (
        yaml.safe_dump({"profiles": profiles}, sort_keys=False, default_flow_style=None) if profiles else ""
    )
