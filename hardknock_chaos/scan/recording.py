"""The one real run of a scan."""

from collections.abc import Callable
from dataclasses import replace

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Check
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.results import FoundService
from hardknock_chaos.scan import addresses, explanations, variables
from hardknock_chaos.scan.draft import Draft, DraftService
from hardknock_chaos.scan.files import cassette_beside, ended, where_kept, write_campaign
from hardknock_chaos.scan.found import found_services
from hardknock_chaos.scan.one_trial import OneTrial, end_if_interrupted
from hardknock_chaos.scheduler.recordings import save_outcome
from hardknock_chaos.trial.spec import Outcome

_WHILE_RECORDING = {"agent": {"timeout": "6h"}, "limits": {"duration": "7h"}}


def record(draft: Draft, note: Callable[[str], None]) -> tuple[Draft, Outcome, list[FoundService]]:
    """Run the command for real, and keep whatever it recorded before anything else can go wrong."""
    campaign = _for_recording(draft)
    services = dict(draft.services)
    discovered: dict[str, Service] = {}

    def discover(address: Address) -> tuple[str, Service]:
        name = addresses.unused_name(addresses.name_of(address), campaign.services | discovered)
        services[name] = DraftService(addresses.intercepted(address.url), "hard-coded")
        discovered[name] = Service(**services[name].keys, replay="all")
        return name, discovered[name]

    recorded, result = OneTrial(campaign, note, discover)()
    history = recorded.artifacts.history
    used = [name for name, each in recorded.artifacts.recordings.items() if each["exchanges"]]
    draft = replace(draft, services=services).with_only(used)
    if used:
        save_outcome(cassette := cassette_beside(draft.file), recorded, used)
        likely = variables.likely_read(draft.pass_env, f"{draft.command} {draft.project.source_text}")
        draft = replace(draft, cassette=cassette, clock="skip", pass_env=likely)
        write_campaign(draft, history)
    if draft.cassette and result.status == "interrupted":
        note(where_kept(draft))
    end_if_interrupted(result)
    if explanation := explanations.why_not_recorded(recorded, used, draft.project.ignored):
        raise ended(draft, *explanation)
    whole = campaign.model_copy(update={"services": campaign.services | discovered})
    return draft, recorded, list(found_services(draft, whole, history))


def _for_recording(draft: Draft) -> Campaign:
    campaign = replace(draft, experiment=_WHILE_RECORDING).load()
    # Added only now, since the loader refuses it where no service is known yet.
    task = campaign.tasks["task"]
    task = task.model_copy(update={"checks": (Check(like_control=True), *task.checks)})
    return campaign.model_copy(update={"tasks": {"task": task}})
