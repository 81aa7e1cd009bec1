"""Sets up the edge of a trial: the proxy for hard-coded addresses, and the watch on each connection."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.boundary import Boundary, refuse_for_faults
from hardknock_chaos.gateway.core.outside import Outside
from hardknock_chaos.gateway.net.dialer import TRUST_VARIABLES, Address, also_trusted
from hardknock_chaos.gateway.net.names import resolves
from hardknock_chaos.gateway.transports.proxy import Route
from hardknock_chaos.processes.connect_watch import SCRIPT, ConnectWatch, why_unavailable
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.attachment import Attachment

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_NO_PROXY = ("NO_PROXY", "no_proxy")
_THIS_MACHINE = f"{LOOPBACK},localhost"


async def require_seal() -> None:
    """Raise `UsageError` if this machine cannot keep an agent from reaching beyond its trial."""
    if why := await why_unavailable():
        raise UsageError(
            f"`replay: strict` cannot seal a trial on this machine, as seccomp failed: {why}",
            "Run it on Linux 5.9 or later. With `replay: all` it runs here, but is not sealed.",
        )


def trust_as_env_files_do(campaign: Campaign) -> None:
    """The gateway connects in the agent's place, so from this task on it trusts the agent's private CAs."""
    files = [(each.env_file.parent, each.host.file.values) for each in campaign.host_users if each.env_file]
    also_trusted.set(
        tuple(folder / values[name] for folder, values in files for name in TRUST_VARIABLES if name in values)
    )


async def open_network(
    context: ServiceContext, attached: Attachment, discover: Callable[[Address], Route]
) -> Attachment:
    """What the attached services need at the trial's edge. For most campaigns that is nothing."""
    gateway, routes = context.gateway, list(attached.intercepted)
    discovers = context.discover is not None
    is_sealed = context.campaign.is_sealed and not context.is_guarded and not discovers
    intercepts = bool(routes) or discovers
    watches = is_sealed or (intercepts and not context.is_guarded and not await why_unavailable())
    outside = Outside(context.recorder, is_sealed, discovers, lambda: gateway.is_injecting)
    boundary = Boundary(
        gateway, context.supervisor, {*attached.ports_to_start.values()}, outside, routes, discover
    )
    added = Attachment(after_the_agent=(outside.note_the_silent,))
    if intercepts:
        added |= _open_proxy(context, boundary, watches=watches)
    if watches:
        hosts = {each.address.host for each in routes if is_sealed}
        boundary.makes_up_names = not all([await resolves(host) for host in hosts])
        await context.nursery.start(boundary.run)
    elif not gateway.refusers:
        return added
    decide = boundary.decide if watches else partial(refuse_for_faults, gateway)
    watch = ConnectWatch(folder := context.new_folder(), decide, covers_all=is_sealed)
    await context.nursery.start(watch.run)
    # A sandbox has no network to watch, but stdio servers run outside it.
    for_agent = gateway.refusers or context.campaign.isolation != "sandbox"
    return added | Attachment(
        agent_launcher=tuple(watch.launcher) if for_agent else (),
        server_launcher=tuple(watch.launcher) if watches else (),
        files_to_show=(folder, SCRIPT) if for_agent else (),
    )


def _open_proxy(context: ServiceContext, boundary: Boundary, *, watches: bool) -> Attachment:
    """Open the proxy's port, and name it and its CA in variables."""
    bundle, proxy = context.new_folder() / "ca.pem", boundary.proxy
    bundle.write_bytes(boundary.authority.bundle())
    boundary.ca_file = str(bundle)
    port = context.gateway.listen(proxy.serve, in_sandbox=replace(proxy, sandboxed=True).serve)
    has_local = proxy.outside.is_discovering or any(route.address.is_loopback for route in proxy.routes)
    variables = {
        **dict.fromkeys(_PROXY_VARIABLES, f"http://{LOOPBACK}:{port}"),
        **dict.fromkeys(_NO_PROXY, "" if has_local else _THIS_MACHINE),
        **dict.fromkeys(TRUST_VARIABLES, str(bundle)),
        "NODE_USE_ENV_PROXY": "1",
    }
    # The watch catches those connections, and can refuse them as a proxy cannot.
    is_direct = watches and context.campaign.isolation != "sandbox"
    return Attachment(
        variables=variables,
        agent_variables=dict.fromkeys(_NO_PROXY, _THIS_MACHINE) if is_direct else {},
        files_to_show=(bundle,),
    )
