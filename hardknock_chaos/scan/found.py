"""The services that a recorded run used, for the result and for the screen."""

from collections import Counter
from collections.abc import Iterator

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.history import History
from hardknock_chaos.results import FoundService
from hardknock_chaos.scan.draft import Draft
from hardknock_chaos.trial.environment.secrets import redactor_for


def found_services(draft: Draft, campaign: Campaign, history: History) -> Iterator[FoundService]:
    """In the order of their first calls."""
    redact = redactor_for(campaign).text
    for name, steps in grouped(history.steps(), lambda attempts: attempts[0].request.service).items():
        if name not in draft.services:
            continue
        service, requests = campaign.services[name], [attempts[0].request for attempts in steps]
        work = [each for each in requests if not each.housekeeping]
        protocols = Counter(each.protocol for each in requests if each.protocol not in (None, "http"))
        command = service.stdio if isinstance(service.stdio, str) else " ".join(service.stdio or ())
        yield FoundService(
            name=name,
            form=service.form,
            address=redact(service.resolved_address() or command),
            protocol=service.protocol or max(protocols, key=protocols.__getitem__, default="http"),
            calls=len(work),
            writes=sum(not each.safe_to_repeat for each in work),
            found_by=draft.services[name].found_by,
        )
