"""What the agent starts with: its variables, which lead to the gateway, and a private home."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.variables import argv_of, expand, names_in, service_variable
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.common.settings import Command
from hardknock_chaos.protocols.models.base import PLACEHOLDER_KEY
from hardknock_chaos.protocols.recognise import base_urls, model_protocols
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH, REDACTED, Redactor
from hardknock_chaos.trial.agent.clouds import cloud_variables
from hardknock_chaos.trial.agent.env_file import show_env_file
from hardknock_chaos.trial.agent.mcp_files import McpFiles
from hardknock_chaos.trial.context import PrivateDirs, TrialContext
from hardknock_chaos.trial.environment.real_addresses import RealAddresses
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.services.attachment import Attachment
from hardknock_chaos.trial.services.ports import reserved_port


class AgentSetup(NamedTuple):
    """What every start of the agent in one trial is given."""

    env: Variables
    private_dirs: PrivateDirs
    readable: list[Path]
    """The files outside the worktree that a sandbox must show."""
    port: int | None
    """HK_PORT, for an agent with `start`."""
    addresses: RealAddresses
    mcp_files: McpFiles
    of_turn: Callable[[int, str], Variables]
    """The variables that follow from the number and the text of a turn."""
    launcher: Sequence[str] = ()
    """What goes before each of its commands."""

    def in_turn(self, number: int, prompt: str) -> "AgentSetup":
        return self._replace(env=self.env | self.of_turn(number, prompt))

    def argv_of(self, command: Command) -> list[str]:
        """One of the agent's commands, with nothing in it that leads past the gateway."""
        argv = argv_of(self.addresses.in_command(command), self.env)
        return [*self.launcher, *map(self.mcp_files.in_text, argv)]


def set_up_agent(context: TrialContext, attached: Attachment) -> AgentSetup:
    agent, campaign, private_dirs = context.agent, context.campaign, context.new_private_dirs()
    given = {**attached.variables, **attached.agent_variables, "HK_TURN": "1"}
    own, addresses = agent.from_host() | agent.env, RealAddresses(campaign, attached.variables)
    # One that holds the real address keeps its path, as SDKs disagree on whether that has the API's version.
    its_own = addresses.in_variables(own, own)
    for_sdks = sdk_variables(campaign, agent, attached.variables)
    given |= {name: value for name, value in for_sdks.items() if name not in its_own}
    given |= cloud_variables(campaign, own, attached.variables, is_guarded=False)
    given |= _placeholders(campaign, agent, given)
    if port := context.cleanup.enter_context(reserved_port()) if agent.start else None:
        given |= {"HK_PORT": str(port), "HK_AGENT_URL": f"http://{LOOPBACK}:{port}"}
    env = context.environment(agent, given, private_dirs)
    if any(task.has_like_control for task in campaign.tasks.values()):
        env.setdefault("COLUMNS", "500")  # Where a line wraps would depend on the length of a path in it.
    moved = addresses.in_variables(env, own)
    _keep_secret(moved, env, context.recorder.redactor)
    env |= moved
    mcp_files = McpFiles(context, attached.variables, env)
    env |= {name: mcp_files.in_text(env[name]) for name in own if name in env}
    show_env_file(context, env, {*given, *agent.env}, addresses)
    home_files = {}
    if shims := os.pathsep.join(map(str, attached.shim_folders)):
        env["PATH"] = shims + os.pathsep + env["PATH"]
        # Many agents run their commands in a login shell, where /etc/profile sets PATH anew.
        home_files = dict.fromkeys((".profile", ".zprofile"), f'export PATH={shlex.quote(shims)}:"$PATH"\n')
    home_files |= {name: addresses.in_text(expand(text, env)) for name, text in agent.home_files.items()}
    for name, text in home_files.items():
        (path := private_dirs.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="surrogateescape")
    mcp_files.put_in_place(context, private_dirs.home)
    env = context.on_trial_clock(env)
    copies = [copy for _, copy in mcp_files.copies]
    readable = [*files_of(agent, campaign), *attached.files_to_show, *copies]
    context.agent_view.env, context.agent_view.readable = env, readable

    def of_turn(number: int, prompt: str) -> Variables:
        turn = {"HK_TURN": str(number), "HK_PROMPT": prompt}
        derived = [name for name, value in agent.env.items() if not turn.keys().isdisjoint(names_in(value))]
        anew = context.environment(agent, given | turn, private_dirs)
        anew |= addresses.in_variables(anew, own)
        return turn | {name: mcp_files.in_text(anew[name]) for name in derived}

    launcher = attached.agent_launcher
    return AgentSetup(env, private_dirs, readable, port, addresses, mcp_files, of_turn, launcher)


def _placeholders(campaign: Campaign, agent: Agent, given: Variables) -> Variables:
    """Only for a scripted model that names its protocol: a cloud's variables serve its other services too."""
    names = {*given, *agent.env, *agent.from_host()}
    if any(path.startswith(".aws/") for path in agent.home_files):
        names.add("AWS_PROFILE")
    found: Variables = {}
    for service in campaign.services.values():
        if service.script and service.protocol:
            found |= model_protocols()[service.protocol].placeholders(names)
    return found


def _keep_secret(moved: Variables, before: Variables, redactor: Redactor) -> None:
    """A secret address, such as a webhook's, stays secret when the gateway takes the place of its host."""
    for name, value in moved.items():
        rest = value.partition(f"{LOOPBACK}:")[2].lstrip("0123456789")
        if len(rest) >= MIN_SECRET_LENGTH and redactor.text(before[name]) == REDACTED:
            redactor.add([value])


def model_services(campaign: Campaign) -> dict[str, str]:
    """For each provider, the first service that names its protocol or else the first scripted model."""
    services = campaign.services
    scripted = [name for name, service in services.items() if service.script and not service.protocol]
    found = {}
    for protocol in model_protocols():
        if fitting := [name for name, each in services.items() if each.protocol == protocol] or scripted:
            found[protocol] = fitting[0]
    return found


def sdk_variables(campaign: Campaign, agent: HostUser, addresses: Mapping[str, str]) -> Variables:
    """The variables that send each provider's SDK to the gateway, with no change to the agent."""
    variables: Variables = {}
    for protocol, name in model_services(campaign).items():
        variables |= base_urls(protocol, addresses[service_variable(name, "URL")])
        keys = model_protocols()[protocol].key_variables
        # An SDK refuses to start with no key, although a scripted model needs none.
        if keys and campaign.services[name].script and {*agent.from_host(), *addresses}.isdisjoint(keys):
            variables[keys[0]] = PLACEHOLDER_KEY
    return variables
