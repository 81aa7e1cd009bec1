"""Putting a campaign's services behind a trial's gateway."""

from collections.abc import Sequence
from functools import partial

import trio

from hardknock_chaos.campaign.rules import Rule
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.gate import Gate
from hardknock_chaos.gateway.lane import LaneSettings
from hardknock_chaos.results import Treatment
from hardknock_chaos.trial.acts import perform
from hardknock_chaos.trial.forms import program, stdio, tcp
from hardknock_chaos.trial.forms.http import HttpServices
from hardknock_chaos.trial.housekeeping import reset
from hardknock_chaos.trial.interception import intercept
from hardknock_chaos.trial.reflexes import reflexes_of
from hardknock_chaos.trial.replay import Deck
from hardknock_chaos.trial.servers import run_service
from hardknock_chaos.trial.stage import Stage


async def open_services(
    stage: Stage,
    schedules: Sequence[Schedule],
    deck: Deck | None,
    treatments: Sequence[Treatment] = (),
    seed: int = 0,
    gate: Gate | None = None,
    forbid: Sequence[Rule] = (),
) -> None:
    """Every service has its address before any starts, since they may call each other.

    With no `deck`, nothing is replayed or reset."""
    http = HttpServices(stage, deck)
    forms = {
        "stdio": partial(stdio.add, stage),
        "program": partial(program.add, stage),
        "tcp": partial(tcp.add, stage),
    }
    for name, service in stage.campaign.services.items():
        own = [schedule for schedule in schedules if schedule.fault.service == name]
        reflexes = reflexes_of(stage, name, treatments, seed)
        lane = LaneSettings(
            name, own, service.safe_to_repeat, partial(perform, stage), reflexes, gate, forbid
        )
        await forms.get(service.form, http.add)(lane, service)
    if http.routes:
        intercept(stage, http.routes)
    async with trio.open_nursery() as starting:
        for name, port in http.ports_to_start.items():
            if not (deck and deck.replaces(name)):
                starting.start_soon(stage.nursery.start, run_service, stage, name, port)
    for name, service in stage.campaign.services.items():
        if service.reset and deck and not deck.replaces(name):
            await reset(stage, name, service.reset)
