"""The workflow of `reflex verify`."""

from collections.abc import Iterator, Sequence
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.history import History
from hardknock_chaos.reflexes.registry import strategy_of
from hardknock_chaos.reflexes.symptoms import Symptom
from hardknock_chaos.results import Caveat, Reflex, Trial
from hardknock_chaos.results.base import task_in_words
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.fix_studies import FixStudies
from hardknock_chaos.studies.fixes.identity import for_task, has_other_checks, is_another_agent, scope_of
from hardknock_chaos.studies.fixes.proposals import resources_of
from hardknock_chaos.studies.planning.plan import plan_campaign
from hardknock_chaos.studies.study import Study, Subject
from hardknock_chaos.studies.workflows.base import Workflow

_USUAL_TRIALS = 35
_RUN_AGAIN = "Run the campaign again: it proposes a reflex for the agent as it is now."


def require_testable(reflex: Reflex, campaign: Campaign) -> None:
    """Refuse a reflex that cannot be tested in the campaign as it is now."""
    faults = [{"service": reflex.service}, *reflex.provenance["condition"]["faults"]]
    if lacking := campaign.first_lacking(reflex.agent, reflex.task, faults, reflex.profile):
        raise UsageError(
            f"{campaign.file} lacks {lacking}, which {reflex.reflex_id} is about",
            "Put it back, or name another campaign with --campaign.",
        )
    if campaign.basis != reflex.basis:
        raise UsageError(
            f"the model was {reflex.basis} for the reflex, and is {campaign.basis} in {campaign.file}",
            "Such evidence is never pooled. Run the campaign: it proposes a reflex of its own.",
        )
    if needs := _still_needs(reflex, campaign):
        raise UsageError(f"{reflex.reflex_id} cannot be tested yet", f"It needs {needs.rstrip('.')}.")


def _still_needs(reflex: Reflex, campaign: Campaign) -> str | None:
    """What the reflex needs and the campaign still lacks."""
    if (service := campaign.services.get(reflex.service or "")) is None:
        return reflex.needs
    # Which calls the list covers shows in the trials: the gateway resends no others.
    unsafe = None if service.safe_to_repeat else ", ".join(reflex.unsafe_calls)
    symptom = Symptom(reflex.service, reflex.trigger_condition, unsafe=unsafe)
    lacks = strategy_of(reflex.strategy).needs(resources_of(campaign, reflex.service), [symptom])
    return lacks and (reflex.needs or lacks)


class VerifyWorkflow(Workflow):
    """Fresh pairs of trials for one stored reflex. Its campaign has just the reflex's agent and task."""

    kind = "verify"

    def __init__(self, reflex: Reflex, context: WorkflowContext) -> None:
        super().__init__(context)
        self._reflex = reflex
        self._subject = Subject(reflex.agent, reflex.task)
        self._fix_studies = FixStudies(context, self.preflight, self.preflight.profiles)

    def stages(self) -> Iterator[Sequence[Study]]:
        scope, subject, pins = self._reflex.scope, self._subject, self.context.pins
        if scope and pins and is_another_agent(scope, scope_of(subject.agent, pins, [])):
            self._skip("agent_changed", f"the agent '{subject.agent}' has changed")
        elif scope and has_other_checks(scope, for_task(scope, pins, subject.task)):
            fix = "Run the campaign again: it proposes a reflex to test against the checks as they are now."
            self._skip("checks_changed", f"the checks of {task_in_words(subject.task)} have changed", fix)
        else:
            yield from super().stages()

    def own_stages(self) -> Iterator[Sequence[Study]]:
        scope, subject = self._reflex.scope, self._subject
        if subject not in self.preflight.sound():
            return
        models = scope_of(subject.agent, self.context.pins, self._fix_studies.scope_trials(subject)).models
        if unfit := self.preflight.unfit(subject):
            self.obstacles.append(self.about(subject, unfit, "the reflex was not tested, because "))
        elif scope and models and not set(models) <= set(scope.models):
            # Stricter than `has_changed`: pairs with an added model would be pooled with those without it.
            self._skip("model_changed", f"the agent now uses {', '.join(models)}")
        else:
            yield [self._fix_studies.verify(self._latest)]

    def _skip(self, code: str, why: str, fix: str = _RUN_AGAIN) -> None:
        text = f"The reflex was not tested, because {why}."
        self.obstacles.append(Caveat(code=code, text=text, fix=fix, unsound=True))

    @property
    def _latest(self) -> Reflex:
        """The reflex as now stored, since another run may have added pairs after it was looked up."""
        known = self.context.known.get(self._reflex.reflex_id, self._reflex)
        return known.model_copy(update={"needs": None, "stale": False})

    def observe(self, trial: Trial, history: History) -> None:
        super().observe(trial, history)
        self._fix_studies.observe(trial, history)

    @property
    def planned(self) -> int:
        return min(self.campaign.controls + _USUAL_TRIALS, self.most_trials)

    @property
    def most_trials(self) -> int:
        return self.campaign.limits.trials + plan_campaign(self.campaign).mutants

    @property
    def wants_more(self) -> bool:
        return not self._fix_studies.is_over

    def findings(self) -> dict[str, Any]:
        return {**super().findings(), "reflexes": self._fix_studies.reflexes([])}
