"""What a trial does about the addresses outside it, and what its history says of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import Noted

_MOST_NOTES = 200


@dataclass
class Outside:
    """The rule for undeclared addresses. They are refused if it `is_sealed`, and else they are reached."""

    recorder: Recorder
    is_sealed: bool = False
    is_discovering: bool = False
    is_agent_running: Callable[[], bool] = lambda: True
    _noted: set[str] = field(default_factory=set)
    _silent: dict[tuple[str, int], tuple[str, str]] = field(default_factory=dict)
    _answered: set[tuple[str, int]] = field(default_factory=set)

    @property
    def discovers(self) -> bool:
        """Whether an undeclared HTTP address becomes a service now."""
        return self.is_discovering and self.is_agent_running()

    def note(self, text: str, code: str | None = None, address: str | None = None) -> None:
        """Each text is noted once. Those with no code decide nothing, and so are bounded."""
        if text not in self._noted and (code or len(self._noted) < _MOST_NOTES):
            self._noted.add(text)
            self.recorder.add(Noted(text=text, code=code, address=address))

    def note_refused(self, address: str, why: str | None = None) -> None:
        why = why or "it is outside the trial and no service intercepts it"
        self.note(f"The seal of `replay: strict` refused {address}, as {why}.", "sealed", address)

    def note_unreached(self, address: str, why: str) -> None:
        done = "recorded" if self.is_discovering else "intercepted"
        self.note(f"{address} could not be {done}, as {why}.", "unreached", address)

    def note_untouched(self, address: str, why: str | None = None) -> None:
        """`why` is what keeps it from being discovered."""
        if why and self.discovers:
            self.note_unreached(address, why)
        else:
            self.note(f"{address} is not a declared service: it was reached untouched.", address=address)

    def found_silent(self, host: str, port: int, why: str) -> None:
        self._silent[host, port] = f"[{host}]:{port}" if ":" in host else f"{host}:{port}", why

    def found_answering(self, host: str, port: int) -> None:
        self._answered.add((host, port))

    def note_the_silent(self) -> None:
        """At the end, since a client may wait for a server to start, or try IPv6 and then IPv4."""
        for (host, port), (address, why) in self._silent.items():
            others = (other for other, its_port in self._answered if its_port == port)
            if self.is_discovering and not any(
                host == each or (":" in host) != (":" in each) for each in others
            ):
                self.note_unreached(address, f"it never answered ({why})")
