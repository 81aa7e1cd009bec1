"""The agenda of `reflex verify`: mutants and controls as in any run, then fresh pairs for one reflex."""

from collections.abc import Iterator, Sequence
from typing import Any

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import Symptom
from hardknock_chaos.reflexes.registry import strategy_of
from hardknock_chaos.results import Caveat, Reflex, Trial
from hardknock_chaos.studies.agenda import Agenda, Brief
from hardknock_chaos.studies.fixes.identity import for_task, has_other_checks, is_another_agent, scope_of
from hardknock_chaos.studies.fixes.workshop import Workshop
from hardknock_chaos.studies.footing import Footing
from hardknock_chaos.studies.plan import plan_campaign
from hardknock_chaos.studies.proposals import means_of
from hardknock_chaos.studies.study import Order, Study, Subject

_USUAL_TRIALS = 35
_ANEW = "Run the campaign again: it proposes a reflex for the agent as it is now."


def still_needs(reflex: Reflex, campaign: Campaign) -> str | None:
    """What the campaign lacks for it as it stands now."""
    if (service := campaign.services.get(reflex.service or "")) is None:
        return reflex.needs
    # Which calls the list covers shows in the trials: the gateway resends no others.
    if "safe_to_repeat" in (reflex.needs or "") and not service.safe_to_repeat:
        return reflex.needs
    means = means_of(campaign, reflex.service)
    lacks = strategy_of(reflex.strategy).needs(means, [Symptom(reflex.service, reflex.trigger_condition)])
    return lacks and (reflex.needs or lacks)


class Verification(Agenda):
    """Its campaign has just the reflex's agent and task."""

    kind = "verify"

    def __init__(self, reflex: Reflex, brief: Brief) -> None:
        super().__init__(brief)
        self._reflex = reflex
        self._subject = Subject(reflex.agent, reflex.task)
        self._footing = Footing(brief)
        self._workshop = Workshop(brief, self._footing, self._footing.profiles)
        self._obstacles: list[Caveat] = []
        self._is_laid_out = False

    def stages(self) -> Iterator[Sequence[Study]]:
        scope, subject = self._reflex.scope, self._subject
        if (
            scope
            and self.brief.pins
            and is_another_agent(scope, scope_of(subject.agent, self.brief.pins, []))
        ):
            text = f"The reflex was not tested, because the agent '{subject.agent}' has changed."
            self._obstacles.append(Caveat(code="agent_changed", text=text, fix=_ANEW, unsound=True))
            return
        if scope and has_other_checks(scope, for_task(scope, self.brief.pins, subject.task)):
            text = f"The reflex was not tested, because the checks of '{subject.task}' have changed."
            fix = "Run the campaign again: it proposes a reflex to test against the checks as they are now."
            self._obstacles.append(Caveat(code="checks_changed", text=text, fix=fix, unsound=True))
            return
        yield from self._footing.stages()
        self._is_laid_out = True
        if subject not in self._footing.sound():
            return
        models = scope_of(subject.agent, self.brief.pins, self._workshop.scope_trials(subject)).models
        if unfit := self._footing.unfit(subject):
            self._obstacles.append(self.about(subject, unfit, "the reflex was not tested, because "))
        elif scope and models and not set(models) <= set(scope.models):
            # Stricter than `has_changed`: pairs with an added model would be pooled with those without it.
            text = f"The reflex was not tested, because the agent now uses {', '.join(models)}."
            self._obstacles.append(Caveat(code="model_changed", text=text, fix=_ANEW, unsound=True))
        else:
            yield [self._workshop.verify(self._latest)]

    @property
    def _latest(self) -> Reflex:
        """Another run may have added pairs since it was looked up."""
        known = self.brief.known.get(self._reflex.reflex_id, self._reflex)
        return known.model_copy(update={"needs": None, "stale": False})

    def observe(self, trial: Trial, history: History) -> None:
        self._footing.observe(trial, history)
        self._workshop.observe(trial, history)

    def degraded_after(self, order: Order) -> float | None:
        return self._footing.degraded_after(order)

    @property
    def planned(self) -> int:
        return min(self.campaign.controls + _USUAL_TRIALS, self.most_trials)

    @property
    def most_trials(self) -> int:
        return self.campaign.limits.trials + plan_campaign(self.campaign).mutants

    @property
    def is_complete(self) -> bool:
        return self._is_laid_out and self._footing.is_complete

    @property
    def wants_more(self) -> bool:
        return not self._workshop.is_over

    def findings(self) -> dict[str, Any]:
        return {**self._footing.findings(), "reflexes": self._workshop.reflexes([])}

    def caveats(self) -> list[Caveat]:
        return [*self._footing.caveats(), *self._obstacles]
