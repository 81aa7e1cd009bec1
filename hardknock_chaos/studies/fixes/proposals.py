"""Reflex proposals, gathered from the histories of failing trials as they end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.faults.base import never_end
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import ReflexResources, Strategy
from hardknock_chaos.reflexes.pacing import Paced
from hardknock_chaos.reflexes.registry import STRATEGIES
from hardknock_chaos.reflexes.restart import Restart
from hardknock_chaos.reflexes.symptoms import Symptom, unsafe_calls
from hardknock_chaos.results import Basis, Caveat, Reflex, Trial
from hardknock_chaos.studies.coverage.placing import is_single
from hardknock_chaos.studies.fixes.restraint import Seen, objection, restrained


@dataclass(frozen=True)
class _Scope:
    agent: str
    task: str
    profile: str
    basis: Basis
    service: str | None
    trigger: str
    strategy: type[Strategy]


def resources_of(campaign: Campaign, name: str | None) -> ReflexResources:
    if name is None:
        return ReflexResources()
    service = campaign.services[name]
    return ReflexResources(name, service.form, service.auth.refresh is not None, service.fallback is not None)


class Proposals:
    """The symptoms seen so far, and the reflexes that they suggest."""

    def __init__(self, run: str, campaign: Campaign) -> None:
        self.caveats: list[Caveat] = []
        self._run = run
        self._campaign = campaign
        self._seen: dict[_Scope, list[tuple[Trial, Symptom]]] = {}

    def consider(self, trial: Trial, history: History) -> None:
        is_at_one_step = trial.purpose in ("probe", "coverage") and is_single(trial.placement)
        has_failed = trial.verdict == "fail" and not trial.control_unjudged
        if not is_at_one_step or trial.profile is None or not has_failed or trial.treatment:
            return
        profile = self._campaign.profiles.get(trial.profile)
        is_to_stop = profile and profile.expect == "stop" and never_end(faults_from(trial.faults))
        for strategy in STRATEGIES.usable.values():
            if is_to_stop and issubclass(strategy, Paced | Restart):
                continue
            for symptom in self._symptoms(strategy, history):
                where = (trial.agent, trial.subject_task, trial.profile, trial.basis)
                scope = _Scope(*where, symptom.service, symptom.trigger, strategy)
                self._seen.setdefault(scope, []).append((trial, symptom))

    def _symptoms(self, strategy: type[Strategy], history: History) -> list[Symptom]:
        with self._plugin_errors_as_caveats(strategy):
            symptoms = strategy.symptoms(history)
            return [
                each for each in symptoms if strategy.suits(resources_of(self._campaign, each.service), each)
            ]
        return []

    @contextmanager
    def _plugin_errors_as_caveats(self, strategy: type[Strategy]) -> Iterator[None]:
        """Every installed reflex sees every run, so a bug in a plugin must not cost a run its answer."""
        try:
            yield
        except Exception as error:
            name = strategy.model_fields["algorithm"].default
            if not (package := STRATEGIES.plugin(name)):
                raise
            what = f"The reflex '{name}' of {package} raised {type(error).__name__}"
            text = f"{what}, so a proposal may be missing."
            caveat = Caveat(code="plugin_failed", text=text, fix="Repair, upgrade or uninstall that plugin.")
            if caveat not in self.caveats:
                self.caveats.append(caveat)

    def reflexes(self) -> list[Reflex]:
        proposed, withheld = [], {}
        for scope, seen in self._seen.items():
            with self._plugin_errors_as_caveats(scope.strategy):
                budget = self._campaign.tasks[scope.task].budget
                strategy = restrained(scope.strategy.fit([symptom for _, symptom in seen]), seen, budget)
                if why := objection(strategy, seen, budget):
                    text = f"No more retries are proposed for {scope.agent} under {scope.profile}: {why[0]}."
                    withheld[scope.agent, scope.profile] = Caveat(
                        code="retries_withheld", text=text, fix=why[1]
                    )
                else:
                    proposed.append(self._reflex(scope, strategy, seen))
        self.caveats[:] = [each for each in self.caveats if each.code != "retries_withheld"]
        self.caveats += withheld.values()
        return sorted(
            proposed, key=lambda each: (each.agent, each.task, each.profile, each.trigger_condition)
        )

    def _reflex(self, scope: _Scope, strategy: Strategy, seen: Seen) -> Reflex:
        symptoms = [symptom for _, symptom in seen]
        where = {key: getattr(scope, key) for key in ("agent", "task", "profile", "service", "basis")}
        return Reflex(
            reflex_id="",  # identity.py gives it one, once its scope is known.
            **where,
            trigger_condition=scope.trigger,
            strategy=strategy.model_dump(mode="json"),
            summary=strategy.summary(),
            needs=strategy.needs(resources_of(self._campaign, scope.service), symptoms),
            unsafe_calls=unsafe_calls(symptoms),
            provenance={
                "run": self._run,
                "trials": list(dict.fromkeys(trial.id for trial, _ in seen)),
                "most_attempts": max(symptom.attempts for symptom in symptoms),
                "longest_ms": max(symptom.span_ms for symptom in symptoms) or None,
            },
        )
