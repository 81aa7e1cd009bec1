"""Cookies through the gateway. The agent sees one plain-HTTP host, so its jar cannot tell services apart."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from functools import partial

from hardknock_chaos.gateway.core.replies import HeadEditor
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import header, without

_MAX_REMEMBERED = 10_000
_NEEDS_SECURE = ("__secure-", "__host-")

Pair = tuple[str, str]


@dataclass(frozen=True)
class _Scope:
    """The hosts to which a cookie would go without the gateway."""

    domain: str
    has_subdomains: bool

    def covers(self, host: str) -> bool:
        return host == self.domain or (self.has_subdomains and host.endswith(f".{self.domain}"))


class Cookies:
    """The middleware that gives each service only the cookies that it would get without the gateway.

    A cookie that no service has set passes untouched."""

    def __init__(self) -> None:
        # A jar holds one value for a name, so a cookie also stands for other hosts' cookies that it replaced.
        self._meanings: OrderedDict[Pair, dict[_Scope, tuple[str, bool]]] = OrderedDict()

    async def handle(self, service: Address, onward: Backend, call: Call, sink: Sink) -> None:
        headers = call.request.headers
        if header(headers, "host") == service.authority:  # intercepted, so the jar knows the host
            await onward(call, sink)
            return
        lines = (value for name, value in headers if name.lower() == "cookie")
        held = [each.strip() for line in lines for each in line.split(";") if each.strip()]
        if held:
            due = "; ".join(each for cookie in held for each in self._due(cookie, service))
            headers = without(headers, "cookie") + ((("Cookie", due),) if due else ())
            call = replace(call, request=replace(call.request, headers=headers))
        await onward(call, HeadEditor(sink, partial(self._for_the_jar, service, dict(map(_pair, held)))))

    def _for_the_jar(self, service: Address, held: dict[str, str], head: Head) -> Head:
        if not (lines := [value for name, value in head.headers if name.lower() == "set-cookie"]):
            return head
        ours = tuple(("Set-Cookie", each) for line in lines for each in self._note(service, held, line))
        return replace(head, headers=without(head.headers, "set-cookie") + ours)

    def _due(self, cookie: str, service: Address) -> list[str]:
        if (pair := _pair(cookie)) not in self._meanings:
            return [cookie]
        self._meanings.move_to_end(pair)
        is_safe = service.scheme == "https" or service.is_loopback
        return [
            f"{pair[0]}={value}"
            for scope, (value, is_secure) in self._meanings[pair].items()
            if scope.covers(service.host) and (is_safe or not is_secure)
        ]

    def _note(self, service: Address, held: dict[str, str], line: str) -> list[str]:
        """Remember a Set-Cookie line, and return the lines that make a jar keep it for the gateway."""
        first, *attributes = line.split(";")
        name, value = _pair(first)
        said = {key.lower(): text for key, text in map(_pair, attributes)}
        domain = said.get("domain", "").lstrip(".").lower()
        if not (scope := _Scope(domain or service.host, bool(domain))).covers(service.host):
            return []
        earlier = self._meanings.get((name, held[name]), {}) if name in held else {}
        known = self._meanings.pop((name, value), {})
        self._meanings[name, value] = known | earlier | {scope: (value, "secure" in said)}
        if len(self._meanings) > _MAX_REMEMBERED:
            self._meanings.popitem(last=False)

        def less(*keys: str) -> str:
            return ";".join([first, *(each for each in attributes if _pair(each)[0].lower() not in keys)])

        # Some jars take such a name only with Secure, and the others send it only without.
        plain = less("domain", "secure")
        return [less("domain"), plain] if name.lower().startswith(_NEEDS_SECURE) else [plain]


def _pair(text: str) -> Pair:
    name, _, value = text.partition("=")
    return name.strip(), value.strip()
