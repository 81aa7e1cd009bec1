"""The agenda of `reflex verify`: mutants and controls as in any run, then fresh pairs for one reflex."""

from collections.abc import Iterator, Sequence
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import Symptom
from hardknock_chaos.reflexes.registry import strategy_of
from hardknock_chaos.results import Caveat, Reflex, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.fix_studies import FixStudies
from hardknock_chaos.studies.fixes.identity import for_task, has_other_checks, is_another_agent, scope_of
from hardknock_chaos.studies.fixes.proposals import resources_of
from hardknock_chaos.studies.planning.plan import plan_campaign
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow

_USUAL_TRIALS = 35
_ANEW = "Run the campaign again: it proposes a reflex for the agent as it is now."


def still_needs(reflex: Reflex, campaign: Campaign) -> str | None:
    """What the campaign lacks for it as it stands now."""
    if (service := campaign.services.get(reflex.service or "")) is None:
        return reflex.needs
    # Which calls the list covers shows in the trials: the gateway resends no others.
    if "safe_to_repeat" in (reflex.needs or "") and not service.safe_to_repeat:
        return reflex.needs
    resources = resources_of(campaign, reflex.service)
    lacks = strategy_of(reflex.strategy).needs(resources, [Symptom(reflex.service, reflex.trigger_condition)])
    return lacks and (reflex.needs or lacks)


class VerifyWorkflow(Workflow):
    """Its campaign has just the reflex's agent and task."""

    kind = "verify"

    def __init__(self, reflex: Reflex, context: WorkflowContext) -> None:
        super().__init__(context)
        self._reflex = reflex
        self._subject = Subject(reflex.agent, reflex.task)
        self._preflight = Preflight(context)
        self._fix_studies = FixStudies(context, self._preflight, self._preflight.profiles)
        self._obstacles: list[Caveat] = []
        self._is_laid_out = False

    def stages(self) -> Iterator[Sequence[Study]]:
        scope, subject = self._reflex.scope, self._subject
        if (
            scope
            and self.context.pins
            and is_another_agent(scope, scope_of(subject.agent, self.context.pins, []))
        ):
            text = f"The reflex was not tested, because the agent '{subject.agent}' has changed."
            self._obstacles.append(Caveat(code="agent_changed", text=text, fix=_ANEW, unsound=True))
            return
        if scope and has_other_checks(scope, for_task(scope, self.context.pins, subject.task)):
            text = f"The reflex was not tested, because the checks of '{subject.task}' have changed."
            fix = "Run the campaign again: it proposes a reflex to test against the checks as they are now."
            self._obstacles.append(Caveat(code="checks_changed", text=text, fix=fix, unsound=True))
            return
        yield from self._preflight.stages()
        self._is_laid_out = True
        if subject not in self._preflight.sound():
            return
        models = scope_of(subject.agent, self.context.pins, self._fix_studies.scope_trials(subject)).models
        if unfit := self._preflight.unfit(subject):
            self._obstacles.append(self.about(subject, unfit, "the reflex was not tested, because "))
        elif scope and models and not set(models) <= set(scope.models):
            # Stricter than `has_changed`: pairs with an added model would be pooled with those without it.
            text = f"The reflex was not tested, because the agent now uses {', '.join(models)}."
            self._obstacles.append(Caveat(code="model_changed", text=text, fix=_ANEW, unsound=True))
        else:
            yield [self._fix_studies.verify(self._latest)]

    @property
    def _latest(self) -> Reflex:
        """Another run may have added pairs since it was looked up."""
        known = self.context.known.get(self._reflex.reflex_id, self._reflex)
        return known.model_copy(update={"needs": None, "stale": False})

    def observe(self, trial: Trial, history: History) -> None:
        self._preflight.observe(trial, history)
        self._fix_studies.observe(trial, history)

    def degraded_after(self, request: TrialRequest) -> float | None:
        return self._preflight.degraded_after(request)

    @property
    def planned(self) -> int:
        return min(self.campaign.controls + _USUAL_TRIALS, self.most_trials)

    @property
    def most_trials(self) -> int:
        return self.campaign.limits.trials + plan_campaign(self.campaign).mutants

    @property
    def is_complete(self) -> bool:
        return self._is_laid_out and self._preflight.is_complete

    @property
    def wants_more(self) -> bool:
        return not self._fix_studies.is_over

    def findings(self) -> dict[str, Any]:
        return {**self._preflight.findings(), "reflexes": self._fix_studies.reflexes([])}

    def caveats(self) -> list[Caveat]:
        return [*self._preflight.caveats(), *self._obstacles]
