"""What a task source is told of the campaign, so that it can run the user's code as a trial would."""

import os
import sys
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.task_source import SourceProject
from hardknock_chaos.campaign.model.variables import expand, names_in, service_variable
from hardknock_chaos.protocols.models.base import PLACEHOLDER_KEY
from hardknock_chaos.protocols.recognise import base_urls, model_protocols

_NOWHERE = "127.0.0.1:0"
"""Nothing can listen on port 0."""


def project_of(campaign: Campaign) -> SourceProject:
    workspace = campaign.workspace
    root = workspace.path and workspace.path.resolve()
    return SourceProject(
        root, (root or campaign.folder) / workspace.cwd, _variables(campaign, root or campaign.folder)
    )


def _variables(campaign: Campaign, root: Path) -> dict[str, str]:
    """The first agent's, except that each service and each model's API leads nowhere."""
    agent, url = next(iter(campaign.agents.values())), f"http://{_NOWHERE}"
    tools = [folder for tool in campaign.workspace.tools for folder in sorted(root.glob(f"{tool}/bin"))]
    variables = agent.from_host() | {
        "PATH": os.pathsep.join([*map(str, tools), os.environ.get("PATH", os.defpath)]),
        "HK_CAMPAIGN_DIR": str(campaign.folder),
        "HK_PYTHON": sys.executable,
        "HK_AGENT_URL": url,
        "HK_WORKSPACE": str(root),
    }
    for name, service in campaign.services.items():
        ways = {"URL": url, "ADDRESS": _NOWHERE, "COMMAND": "false"}
        variables |= {service_variable(name, suffix): way for suffix, way in ways.items()}
        if service.auth.secret_env:
            variables[service.auth.secret_env] = PLACEHOLDER_KEY
    of_models: dict[str, str] = {}
    for protocol, dialect in model_protocols().items():
        of_models |= base_urls(protocol, url) | dict.fromkeys(dialect.key_variables[:1], PLACEHOLDER_KEY)
    known = dict.fromkeys(names_in("".join(agent.env.values())), "") | variables | of_models
    return variables | {name: expand(value, known) for name, value in agent.env.items()} | of_models
