"""Putting a campaign's services behind a trial's gateway."""

from collections.abc import Sequence
from functools import partial

import trio

from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.pipeline.admission import Admission
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.results import Treatment
from hardknock_chaos.trial.agent.actions import perform
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services import program, stdio, tcp
from hardknock_chaos.trial.services.hooks import reset
from hardknock_chaos.trial.services.http import HttpServices
from hardknock_chaos.trial.services.interception import intercept
from hardknock_chaos.trial.services.reflexes import reflexes_of
from hardknock_chaos.trial.services.replay import TrialReplay
from hardknock_chaos.trial.services.servers import run_service


async def open_services(
    context: ServiceContext,
    schedules: Sequence[Schedule],
    replay: TrialReplay | None,
    treatments: Sequence[Treatment] = (),
    seed: int = 0,
    gate: Admission | None = None,
    forbid: Sequence[Rule] = (),
) -> None:
    """Every service has its address before any starts, since they may call each other.

    With no `replay`, nothing is replayed or reset."""
    http = HttpServices(context, replay)
    forms = {
        "stdio": partial(stdio.add, context),
        "program": partial(program.add, context),
        "tcp": partial(tcp.add, context),
    }
    for name, service in context.campaign.services.items():
        own = [schedule for schedule in schedules if schedule.fault.service == name]
        reflexes = reflexes_of(context, name, treatments, seed)
        pipeline = PipelineSettings(
            name, own, service.safe_to_repeat, partial(perform, context), reflexes, gate, forbid
        )
        await forms.get(service.form, http.add)(pipeline, service)
    if http.routes:
        intercept(context, http.routes)
    async with trio.open_nursery() as starting:
        for name, port in http.ports_to_start.items():
            if not (replay and replay.replaces(name)):
                starting.start_soon(context.nursery.start, run_service, context, name, port)
    for name, service in context.campaign.services.items():
        if service.reset and replay and not replay.replaces(name):
            await reset(context, name, service.reset)
