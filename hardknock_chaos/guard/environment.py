"""Builds the command's variables: the user's own, with each service's address leading to the gateway."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import expand, names_in, service_variable
from hardknock_chaos.common.loopback import LOOPBACK, past_proxies
from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.net.dialer import Address, proxy_for
from hardknock_chaos.protocols.models.base import split_version
from hardknock_chaos.protocols.recognise import base_urls, model_protocols
from hardknock_chaos.trial.agent.clouds import cloud_variables
from hardknock_chaos.trial.agent.setup import model_services, sdk_variables
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.services.attachment import Attachment

_ADDRESS = re.compile(r"[a-zA-Z][\w+.-]*://\S+|[\w.-]+:\d{2,5}")
_PORT_SUFFIXES = {"http": ":80", "https": ":443"}
_OWN_HOST = "{}.service.invalid"
"""The placeholder host of a service that has no address until guard starts it."""


def require_real_services(campaign: Campaign, agent: Agent, *, scripted: bool) -> None:
    """Refuse a campaign that would send the command elsewhere than it would go without guard."""
    services = campaign.services
    scripts = [name for name, service in services.items() if service.script]
    if lacking := [each for owner in (agent, *services.values()) for each in owner.host.lacking]:
        raise UsageError(
            f"{campaign.file} needs {lacking[0].removesuffix(':')}, which this machine lacks",
            "Provide it. What a cassette keeps in its place serves only a replay.",
        )
    for variable, (ours, owner) in _destinations(campaign, agent).items():
        theirs = agent.host.variables.get(variable, "").strip()
        if not theirs or (scripted and owner in scripts) or _canonical(theirs) == _canonical(ours):
            continue
        where, fix = _shown(ours), "Make the two the same"
        if owner and services[owner].form in ("script", "start"):
            form = services[owner].form
            where = f"the `{form}` of the service '{owner}'"
            fix = f'Give the service `url: "${{{variable}}}"` in place of `{form}`'
        raise UsageError(
            f"{variable} is {_shown(theirs)} in your environment, and {campaign.file} would send the "
            f"command to {where} instead",
            f"{fix}, or unset {variable}."
            + (" To answer from the script, add --scripted." if owner in scripts else ""),
        )
    for name, service in services.items():
        proxy = proxy_for(Address.of(service.resolved_address())) if service.url else None
        if proxy and not Address.of(proxy).speaks_http:
            raise UsageError(
                f"your environment reaches the service '{name}' through {_shown(proxy)}, and guard can use "
                "only an HTTP proxy",
                "Name one in HTTPS_PROXY and HTTP_PROXY, or list the service's host in NO_PROXY.",
            )
    if scripts and not scripted:
        raise UsageError(
            f"{campaign.file} would answer the command from the `script` of {', '.join(scripts)}, "
            "not from a real model",
            "Give the service its real `url` in place of `script`, or add --scripted.",
        )


def environment(context: ServiceContext, attached: Attachment, warn: Callable[[str], None]) -> Variables:
    own = {**context.agent.host.file.values, **_users_own()}
    env = {**own, **attached.variables, **attached.agent_variables}
    for name, value in sdk_variables(context.campaign, context.agent, attached.variables).items():
        env[name] = _as_the_user_has_it(name, value, own.get(name, ""))
    env |= cloud_variables(context.campaign, own, attached.variables, is_guarded=True)
    settings = {name: expand(value, env) for name, value in context.agent.env.items()}
    # A plain value, such as a dummy key, is meant for trials. One with `${...}` leads to the gateway.
    plain = [name for name, value in context.agent.env.items() if not names_in(value)]
    if kept := [name for name in plain if own.get(name, settings[name]) != settings[name]]:
        warn(f"the command has your own {', '.join(kept)}, not the value in the agent's `env`.")
    env |= {name: value for name, value in settings.items() if name not in kept}
    if attached.shim_folders:
        env["PATH"] = os.pathsep.join([*map(str, attached.shim_folders), env.get("PATH", os.defpath)])
    return past_proxies(env, attached.variables) if context.gateway.ports else env


def _users_own() -> Variables:
    """The environment without the LC_CTYPE that Python sets under the C locale, which changes `sed`."""
    env = dict(os.environ)
    with suppress(OSError):
        at_start = map(os.fsdecode, Path("/proc/self/environ").read_bytes().split(b"\0"))
        original = dict(each.split("=", 1) for each in at_start if each.startswith("LC_CTYPE="))
        env.pop("LC_CTYPE", None)
        env |= original
    return env


def _as_the_user_has_it(name: str, ours: str, theirs: str) -> str:
    """The user's key stays, and so does the path of their base URL, with or without the API's version."""
    if not (theirs := theirs.strip()):
        return ours
    if any(name in dialect.key_variables for dialect in model_protocols().values()):
        return theirs
    if _canonical(theirs)[1] != _canonical(ours)[1]:  # under --scripted
        return ours
    return urlsplit(ours)._replace(path=urlsplit(theirs).path).geturl()


def _destinations(campaign: Campaign, agent: Agent) -> dict[str, tuple[str, str | None]]:
    """For each variable that guard sets to an address: the real address behind it, and the service."""
    found: dict[str, tuple[str, str | None]] = {}
    for name, service in campaign.services.items():
        if service.form not in ("stdio", "program"):
            variable = service_variable(name, "ADDRESS" if service.tcp else "URL")
            found[variable] = (_address_of(name, service), name)
    for protocol, name in model_services(campaign).items():
        urls = base_urls(protocol, _address_of(name, campaign.services[name]))
        found |= {variable: (url, name) for variable, url in urls.items()}
    known = {**agent.host.variables, **{variable: address for variable, (address, _) in found.items()}}
    own: dict[str, tuple[str, str | None]] = {}
    for variable, value in agent.env.items():
        used = names_in(value)
        address = expand(value, {name: known.get(name, "") for name in used})
        if _ADDRESS.fullmatch(address):
            own[variable] = (address, next((found[name][1] for name in used if name in found), None))
    return found | own


def _address_of(name: str, service: Service) -> str:
    return service.resolved_address() or f"http://{_OWN_HOST.format(name)}"


def _parts(address: str) -> tuple[str, str, str]:
    """The scheme, host with port, and path. A password or a query may be a secret, and is left out."""
    scheme, _, rest = address.partition("://") if "://" in address else ("", "", address)
    host, slash, path = re.split("[?#]", rest.rpartition("@")[2])[0].partition("/")
    return scheme, host, slash + path


def _canonical(address: str) -> tuple[tuple[str, str], str]:
    """A form that is equal for all spellings of one address."""
    scheme, host, path = _parts(address)
    host = host.lower().removesuffix(_PORT_SUFFIXES.get(scheme.lower(), ""))
    host = re.sub(r"^localhost(?=:|$)", LOOPBACK, host)
    return (scheme.lower(), host), split_version(path.rstrip("/"))[0]


def _shown(address: str) -> str:
    scheme, host, path = _parts(address)
    return f"{scheme}://{host}{path}" if scheme else host + path
