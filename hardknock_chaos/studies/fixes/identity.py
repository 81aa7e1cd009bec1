"""What identifies a reflex across runs: its scope, its id and the condition that it is tested under."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common import seeds
from hardknock_chaos.results import Reflex, Scope, Trial
from hardknock_chaos.results.pins import Pins, checks_of


def scope_of(agent: str, pins: Pins, trials: Sequence[Trial], service: str | None = None) -> Scope:
    """The scope of what is learned about this agent. `trials` show which models it uses."""
    own = (each for each in trials if each.agent == agent and each.purpose != "mutant" and not each.treatment)
    models = {name for each in own for asked, answered in each.models.items() for name in answered or [asked]}
    pinned = pins.get("agents", {}).get(agent, {})
    identity = seeds.derive(pins.get("settings", {}).get(f"agents.{agent}"), pinned)
    return Scope(
        agent=agent,
        identity=f"{identity:016x}",
        code=pins.get("code", {}).get(agent),
        version=pinned.get("version"),
        models=sorted(filter(None, models)),
        service=service,
    )


def is_another_agent(then: Scope, now: Scope) -> bool:
    """Whether the agent's settings, files, version or code differ."""
    return then.identity != now.identity or (None not in (then.code, now.code) and then.code != now.code)


def for_task(scope: Scope, pins: Pins, task: str | None) -> Scope:
    return scope.model_copy(update={"checks": checks_of(pins, task)})


def has_other_checks(then: Scope, now: Scope) -> bool:
    return None not in (then.checks, now.checks) and then.checks != now.checks


def has_changed(then: Scope, now: Scope) -> bool | None:
    """Whether the scope changed; None until a model answers. A run may meet only some of the models."""
    if is_another_agent(then, now) or has_other_checks(then, now):
        return True
    if then.models and not now.models:
        return None
    before, after = set(then.models), set(now.models)
    return not (before <= after or after <= before)


def identified(
    proposal: Reflex,
    scope: Scope,
    profile: Profile,
    probes: Sequence[Trial],
    campaign: Campaign,
    known: Mapping[str, Reflex],
) -> Reflex:
    """The proposal with its id, scope and condition. `probes` are the trials of its profile. The id leaves
    out the commit and the addresses. It includes which calls are safe to repeat, as that limits a reflex."""
    safe = [rule.model_dump() for each in campaign.services.values() for rule in each.safe_to_repeat or ()]
    what = (proposal.task, proposal.profile, proposal.basis, proposal.trigger_condition, proposal.strategy)
    example = _surest_failure(set(proposal.provenance["trials"]), profile, probes)
    provenance = proposal.provenance | {"condition": {"levels": example.levels, "faults": example.faults}}
    parts = (scope.model_dump(exclude={"code", "checks"}), what, safe)
    id = _reflex_id(*parts)
    # One that was stored before code and checks were pinned keeps its id.
    stored = known[id].scope if id in known else None
    if stored is None or (stored.code or "") != (scope.code or "") or has_other_checks(stored, scope):
        id = _reflex_id(*parts, *filter(None, (scope.code, scope.checks)))
    return proposal.model_copy(update={"reflex_id": id, "scope": scope, "provenance": provenance})


def _reflex_id(*parts: object) -> str:
    return f"x-{seeds.derive(*parts) >> 24:010x}"


def _surest_failure(suggested_by: set[str], profile: Profile, probes: Sequence[Trial]) -> Trial:
    """A failure at the mildest of the levels that fail most often, since pairs tell most there."""
    judged = Counter(str(trial.faults) for trial in probes if trial.judged)
    failed = Counter(str(trial.faults) for trial in probes if trial.id in suggested_by)

    def rank(trial: Trial) -> tuple[float, list[int]]:
        ladders = profile.ladders
        mildness = [ladders[name].levels.index(level) for name, level in trial.levels.items()]
        return -failed[str(trial.faults)] / judged[str(trial.faults)], mildness

    return min((trial for trial in probes if trial.id in suggested_by), key=rank)
