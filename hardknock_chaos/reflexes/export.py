"""Reflexes as other systems and other machines get them. The models here are the published schema."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StrictBool

from hardknock_chaos.common.settings import Count, Settings
from hardknock_chaos.results import Basis, Reflex
from hardknock_chaos.results.fixes import FixStatus

FORMAT = 1


class PublishedSettings(Settings):
    """The base of the exported models, whose docstrings go into their JSON Schema."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class ExportedScope(PublishedSettings):
    """The agent, models and service that a reflex was verified for."""

    agent: str
    identity: str | None
    """The hash of the agent's settings, files and version."""
    version: str | None
    models: list[str]
    service: str | None
    """Null for a recovery of the agent itself."""


class Tally(PublishedSettings):
    """One check, and how its pairs of trials came out."""

    check: str
    outcome: str
    wins: Count
    losses: Count
    ties: Count


class Provenance(PublishedSettings):
    """The run and the trials that a reflex came from."""

    run: str | None
    """The run that proposed it."""
    trials: list[str]
    """The failing trials that suggested it."""
    task: str
    profile: str
    basis: Basis
    checks: list[Tally]


class ExportedReflex(PublishedSettings):
    """One reflex, with its scope and its evidence."""

    id: Annotated[str, Field(pattern=r"^x-[0-9a-f]{1,40}$")]
    summary: str
    status: FixStatus
    armed: StrictBool
    stale: StrictBool
    """A later run met another agent, model or checks."""
    trigger: str
    """The failure that suggested it."""
    strategy: dict[str, Any]
    """Its `algorithm`, and that algorithm's parameters."""
    scope: ExportedScope
    code: str | None = None
    """The hash of the code that the agent ran, if that is known."""
    provenance: Provenance

    @property
    def acts(self) -> bool:
        return self.armed and self.status == "supported"


class Export(PublishedSettings):
    """What `hardknock-chaos reflex export` writes. `guard` applies those that are supported and armed."""

    format: Literal[1]
    reflexes: list[ExportedReflex]


def export_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Export.model_json_schema()}


def exported(reflexes: Iterable[Reflex]) -> Export:
    return Export(format=1, reflexes=list(map(_exported, reflexes)))


def _exported(reflex: Reflex) -> ExportedReflex:
    unknown: dict[str, Any] = {"agent": reflex.agent, "identity": None, "version": None, "models": []}
    scope = reflex.scope.model_dump(exclude={"code", "checks"}) if reflex.scope else unknown
    return ExportedReflex(
        id=reflex.reflex_id,
        trigger=reflex.trigger_condition,
        scope=ExportedScope.model_validate(scope | {"service": reflex.service}),
        code=reflex.scope.code if reflex.scope else None,
        provenance=Provenance(
            run=reflex.provenance.get("run"),
            trials=reflex.provenance.get("trials", []),
            checks=[Tally(**each.model_dump(include=set(Tally.model_fields))) for each in reflex.comparisons],
            **reflex.model_dump(include={"task", "profile", "basis"}),
        ),
        **reflex.model_dump(include={"summary", "status", "armed", "stale", "strategy"}),
    )
