"""The recipe for some failures."""

from collections.abc import Sequence

from hardknock_chaos.analysis.remedies import Remedy, deciding_fault, harm_of
from hardknock_chaos.recipes.catalogue import known_clients
from hardknock_chaos.recipes.fitting import demand_of, filled
from hardknock_chaos.results import Recipe, Trial


def recipe_for(remedy: Remedy, failed: Sequence[Trial], trials: Sequence[Trial]) -> Recipe | None:
    """The recipe for the call that the first of `failed` broke at. `trials` are all those of the run."""
    first, call = failed[0], failed[0].struck
    if call is None or call.client is None or (client := known_clients().get(call.client.name)) is None:
        return None
    template = client.template_for(remedy, call, deciding_fault(first).get("kind", ""), harm_of(first))
    if template is None:
        return None
    demand = demand_of(call, failed, (each for each in trials if each.agent == first.agent))
    return Recipe(
        client=call.client.name,
        version=call.client.version,
        name=template.name,
        where=template.where,
        change=filled(template, demand),
        why=template.why,
        tested_with=client.tested_with,
    )
