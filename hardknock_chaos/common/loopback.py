"""The loopback address: the only one that anything here listens on, and one that no proxy may see."""

import ipaddress
from collections.abc import Mapping

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def past_proxies(env: Mapping[str, str], ours: Mapping[str, str]) -> dict[str, str]:
    """`env`, with the gateway exempt from any proxy but the one in `ours`. The gateway gets plain HTTP, keys
    included. A program may take its proxy from a file, so the exemption is added even if `env` names none."""
    if "http_proxy" in ours and env.get("http_proxy") == env.get("HTTP_PROXY") == ours["http_proxy"]:
        return dict(env)

    def with_loopback(hosts: str) -> str:
        is_exempt = hosts == "*" or LOOPBACK in map(str.strip, hosts.split(","))
        return hosts if is_exempt else f"{hosts},{LOOPBACK}".lstrip(",")

    upper, lower = env.get("NO_PROXY", ""), env.get("no_proxy", "")
    return {**env, "NO_PROXY": with_loopback(upper or lower), "no_proxy": with_loopback(lower or upper)}
