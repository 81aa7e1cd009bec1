"""Writes a campaign's variables to its cassettes, for a machine that lacks them."""

import json

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.evidence.files.cassettes import read_cassette, write_cassette
from hardknock_chaos.trial.environment.stored import StoredVariables


def remember_variables(campaign: Campaign) -> None:
    """Keep the variables of the agents and of the replayed services, in place of those kept before."""
    replayed = [each for each in campaign.services.values() if each.cassette and each.is_fully_replayed]
    cassettes = {each.cassette: read_cassette(each.cassette) for each in replayed if each.cassette}
    recordings = [
        recording
        for cassette in cassettes.values()
        for tasks in cassette.recordings.values()
        for services in tasks.values()
        for recording in services.values()
    ]
    credentials = {name for each in recordings for name in each.get("secret_variables", ())}
    text = json.dumps([recordings, [each.results for each in cassettes.values()]], default=str)
    stored = StoredVariables(campaign)
    for path, cassette in cassettes.items():
        before = dict(cassette.variables)
        for name in campaign.agents.keys() & cassette.recordings.keys():
            kept: dict[str, str] = {}
            for owner in (*replayed, campaign.agents[name]):
                kept |= stored.for_a_cassette(
                    owner, credentials, lambda value: json.dumps(value)[1:-1] in text
                )
            cassette.variables[name] = kept
        cassette.variables = {name: each for name, each in cassette.variables.items() if each}
        if cassette.variables != before:
            write_cassette(path, cassette)
