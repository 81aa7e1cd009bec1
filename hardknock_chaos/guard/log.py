"""Guard's recorder: warnings for the user, and reflex firings for the evidence."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import counted
from hardknock_chaos.errors import HardknockError
from hardknock_chaos.evidence.firings import Firing, save_firings
from hardknock_chaos.evidence.store import open_evidence
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import AnyEvent, Billed, Noted, Reacted, Replied
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.reflexes.export import ExportedReflex
from hardknock_chaos.reports.wording.text import one_line
from hardknock_chaos.trial.environment.secrets import passed_secrets

_MAX_UNSAVED = 10_000
_MAX_WARNINGS = 20
_RECENT_SECRETS = 64
_MAX_TEXT = 500


class GuardLog(Recorder):
    """A recorder that keeps no history, since a job may run for days. Firings are saved as they happen."""

    def __init__(self, campaign: Campaign, tell: Callable[[str], None]) -> None:
        super().__init__(Redactor(passed_secrets(campaign), max_added=_RECENT_SECRETS))
        self.reflexes: Sequence[ExportedReflex] = ()
        self._campaign = campaign.name
        self._tell = tell
        self._warned: set[str] = set()
        self._refused: set[str] = set()
        self._fired: Counter[str] = Counter()
        self._refusals = self._lost = 0
        self._unsaved, self._to_save = trio.open_memory_channel[Firing](_MAX_UNSAVED)

    def add(self, event: AnyEvent) -> AnyEvent:
        if isinstance(event, Reacted):
            self._note_firing(event)
        elif isinstance(event, Billed):
            self._check_model(event.answered or event.asked)
        elif isinstance(event, Replied) and event.status == 101 and self.reflexes:
            self.warn("the command opened a WebSocket. No reflex acts on what passes inside it.")
        elif isinstance(event, Noted) and (event.spoils or event.code in ("refresh_failed", "outage")):
            self.warn(event.text)
        return event

    def number(self, kind: str, value: Hashable) -> None:
        return None

    def warn(self, text: str) -> None:
        self._tell_once(text, self._warned)

    def note_refusal(self, text: str) -> None:
        """Report a refused call. Refusals have their own limit, so that they crowd out no warning."""
        self._refusals += 1
        self._tell_once(f"refused a call. {text}", self._refused)

    def _tell_once(self, text: str, told: set[str]) -> None:
        if len(told) < _MAX_WARNINGS and text not in told:
            told.add(text)
            self._tell(self._clean(text))

    @asynccontextmanager
    async def saving(self) -> AsyncIterator[None]:
        """Save firings in the background. If the evidence cannot be written, the command still goes on."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._save)
            with self._unsaved:
                yield

    async def _save(self) -> None:
        async for first in self._to_save:
            waiting = self._to_save.statistics().current_buffer_used
            batch = [first, *(self._to_save.receive_nowait() for _ in range(waiting))]
            try:
                async with open_evidence() as evidence:
                    await save_firings(evidence, batch)
            except HardknockError as error:
                self._lost += len(batch)
                self.warn(f"firings are not being recorded: {error.cause}")

    def sum_up(self) -> None:
        parts = [f"{id} fired {counted(count, 'time')}" for id, count in self._fired.items()]
        if self._refusals:
            parts.append(f"{counted(self._refusals, 'call')} refused")
        if self._lost:
            parts.append(f"{counted(self._lost, 'firing')} not recorded")
        if parts:
            self._tell("; ".join(parts) + ".")

    def _note_firing(self, event: Reacted) -> None:
        if event.outcome == "fired":
            self._fired[event.reflex] += 1
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        campaign, after = one_line(self._campaign), self._clean(event.after)
        try:
            self._unsaved.send_nowait(
                Firing(event.reflex, now, campaign, event.action, event.outcome, after, event.wait_ms)
            )
        except trio.WouldBlock:
            self._lost += 1

    def _check_model(self, model: str | None) -> None:
        for reflex in self.reflexes:
            if model and (known := reflex.scope.models) and model not in known:
                self.warn(f"{reflex.id} was verified with {', '.join(known)}, not {model}. It still acts.")

    def _clean(self, text: str) -> str:
        return one_line(self.redactor.text(text))[:_MAX_TEXT]
