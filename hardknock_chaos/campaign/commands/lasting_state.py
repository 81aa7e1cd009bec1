"""Which checks read a service whose state outlasts a run."""

from collections.abc import Iterator

from hardknock_chaos.campaign.commands.scripts import CAMPAIGN_FOLDER, runs_of
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import Check
from hardknock_chaos.campaign.model.variables import names_in, service_variable
from hardknock_chaos.common.settings import text_of


def lasting_service_read_by(check: Check, campaign: Campaign) -> str | None:
    """A service with no `reset` whose variable or address is in the check's command or scripts."""
    for name, service in campaign.services.items():
        address = service.url or service.tcp
        if address and not service.reset and service.protocol in (None, "http", "mcp"):
            signs = (service_variable(name, ""), address, *names_in(address))
            if any(sign in text for text in _texts(check, campaign) for sign in signs):
                return name
    return None


def _texts(check: Check, campaign: Campaign) -> Iterator[str]:
    yield text_of(check.command)
    for run in runs_of(check.command, str(campaign.workspace.cwd)):
        root = campaign.folder if run.path.startswith(CAMPAIGN_FOLDER) else campaign.workspace.path
        if root and (script := root / run.path.removeprefix(CAMPAIGN_FOLDER)).is_file():
            yield script.read_text(errors="replace")
