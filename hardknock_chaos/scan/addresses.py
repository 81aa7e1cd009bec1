"""The services that the user's variables point at, and names for those found on the wire."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.protocols.recognise import model_protocols
from hardknock_chaos.redaction.sensitivity import Sensitivity, may_hold_a_secret, sensitivity_of

# The other providers' SDKs disagree on whether their variable holds the API's version, so it is left unset,
# and their usual addresses are intercepted.
_USUAL_URLS = {"openai": "https://api.openai.com/v1"}
_SUFFIX = re.compile(r"(?:_(?:API|BASE|SERVICE|SERVER|URL|URI|ENDPOINT|HOST|ADDRESS))+$")
_SAYS_NOTHING = {"api", "www", "app", "com", "co", "org", "net", "io", "ai", "dev", "googleapis", "amazonaws"}


class PossibleService(NamedTuple):
    """A service that the agent may turn out to call."""

    name: str
    keys: dict[str, Any]
    """Its keys in a campaign."""
    variable: str


def in_variables(variables: Mapping[str, str]) -> Iterator[PossibleService]:
    """Model providers first. Only their variables are changed: any other address may end up in what the
    agent sends or writes, so it stays as it is, and is intercepted."""
    urls = {name: url for name, value in variables.items() if (url := _base_url(name, value))}
    seen = set()
    for protocol, dialect in model_protocols().items():
        own = [(name, urls[name]) for name in dialect.base_urls("http://host") if name in urls]
        if usual := _USUAL_URLS.get(protocol):
            own += [(name, usual) for name in dialect.key_variables if variables.get(name)]
        for variable, url in own[:1]:
            # Anthropic's address has no version, and OpenAI's has, so two providers can share a host.
            seen.add(url)
            yield PossibleService(protocol, {"url": url, "protocol": protocol}, variable)
    for variable, url in urls.items():
        if url not in seen:
            seen.add(url)
            name = _SUFFIX.sub("", variable.upper()).lower().replace("_", "-")
            is_vague = name in ("url", "api", "base", "")
            yield PossibleService(name_of(Address.of(url)) if is_vague else name, intercepted(url), variable)


def intercepted(url: str) -> dict[str, Any]:
    return {"url": url, "intercept": True}


def name_of(address: Address) -> str:
    """`github` for api.github.com, and `local-8000` for a port of this machine."""
    if address.is_loopback:
        return f"local-{address.port}"
    if not re.search(r"[g-z]", address.host):
        return re.sub(r"\W+", "-", address.host).strip("-")
    return next((each for each in address.host.split(".") if each not in _SAYS_NOTHING), address.host)


def unused_name(name: str, taken: Collection[str]) -> str:
    variables = {service_variable(each, "URL") for each in (*taken, "agent")}
    names = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 3)))
    return next(each for each in names if service_variable(each, "URL") not in variables)


def _base_url(name: str, value: str) -> str | None:
    """The value's scheme, host and path, if it is a URL. A path that may be a secret is left out."""
    try:
        parts, address = urlsplit(value.strip()), Address.of(value.strip())
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not address.host or len(value.split()) > 1 or "$" in value:
        return None
    is_secret = may_hold_a_secret(parts.path) or sensitivity_of(name, parts.path) >= Sensitivity.NAMED
    return address.url + ("" if is_secret else parts.path.rstrip("/"))
