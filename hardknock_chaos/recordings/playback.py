"""Which recorded reply a request gets, and why a request gets none."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from hardknock_chaos.history import Fired, History, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.mcp import STDIO
from hardknock_chaos.protocols.messages import dig
from hardknock_chaos.protocols.recognise import MCP
from hardknock_chaos.protocols.token_replies import is_a_grant
from hardknock_chaos.recordings import details, mcp_migration, selectors
from hardknock_chaos.recordings.differences import from_the_nearest
from hardknock_chaos.recordings.keys import Key, KeyMaker
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.redaction.redactor import REDACTED

_CANNOT_TELL = (
    f"cannot be compared with the recording, in which version 0.1.0 wrote {REDACTED} for a passed value. "
    "That may have been any model or prompt, so the request counts as changed"
)

Outline = tuple[object, ...]


@dataclass(slots=True)
class _Entry:
    """An exchange of the recording. Its request is not held, since that may be a whole conversation."""

    number: int
    key: bytes = b""
    has_labels: bool = False
    outline: Outline = ()
    is_of_0_1_0: bool = False
    amended: RecordedRequest | None = None
    """What it is matched as, if not as it was recorded."""
    amended_reply: Reply | None = None
    request: int | None = None
    """The number of the latest request that got this reply."""


class Playback:
    """Plays one recording. Equal requests get their replies in turn, and a lost reply is given again."""

    def __init__(self, recording: Recording, data_ids: Container[str] = ()) -> None:
        """`data_ids` are the hashes of the UUIDs that the agent can have read, and so has not made up."""
        self._data_ids = data_ids
        self._recording = recording
        self._keys = KeyMaker()
        self._entries = [_Entry(number) for number in range(len(recording))]
        self.has_ids = False
        """Whether a recorded request has a UUID that looked made up."""
        for entry in self._entries:
            self._describe(entry, recorded := recording.request(entry.number))
            self.has_ids = self.has_ids or details.has_ids(recorded)
        self._group_by_key()
        self._has_migrated_mcp = False
        self._events_read = 0
        self._struck: set[int | None] = set()
        self._arrived: dict[int | None, bool] = {}
        self._latest_write = 0

    def _recorded(self, entry: _Entry) -> RecordedRequest:
        return entry.amended or self._recording.request(entry.number)

    def _reply(self, entry: _Entry) -> Reply:
        return entry.amended_reply or self._recording.reply(entry.number)

    def _describe(self, entry: _Entry, recorded: RecordedRequest) -> None:
        entry.key, hidden = self._keys.of(recorded)
        entry.has_labels = hidden.count(REDACTED) < len(hidden)
        entry.outline, entry.is_of_0_1_0 = _outline(recorded), recorded.selectors is None

    def _amend(self, entry: _Entry, recorded: RecordedRequest) -> None:
        entry.amended = recorded
        self._describe(entry, recorded)

    def redact_anew(self, redact: Callable[[RecordedRequest], RecordedRequest]) -> None:
        """Redacts again the requests that 0.1.0 recorded, when fewer values counted as secrets."""
        for entry in self._entries:
            if entry.is_of_0_1_0:
                self._amend(entry, redact(self._recorded(entry)))
        self._group_by_key()

    def _migrate_mcp(self) -> None:
        """Done at the first call of MCP, since a stream that is not taken for MCP must stay as it is."""
        self._has_migrated_mcp = True
        old = {
            entry.number: RecordedExchange(request=self._recorded(entry), reply=self._reply(entry))
            for entry in self._entries
            if entry.is_of_0_1_0 and entry.request is None
        }
        for number, exchange in mcp_migration.migrated(old).items():
            self._amend(entry := self._entries[number], exchange.request)
            entry.amended_reply = exchange.reply
        self._group_by_key()

    def spell_out(self, asked: RecordedRequest) -> None:
        """Fills in this request's values for their labels, in recorded requests that differ by no more."""
        key, outline, text = self._keys.of(asked).hash, _outline(asked), asked.text
        for entry in self._entries:
            may_fit = entry.has_labels and entry.key != key and entry.outline == outline
            if may_fit and details.spells_out(text, (recorded := self._recorded(entry)).text):
                self._amend(entry, recorded.model_copy(update={"target": asked.target, "body": asked.body}))
        self._group_by_key()

    def _group_by_key(self) -> None:
        self._queues: dict[bytes, list[_Entry]] = {}
        for entry in self._entries:
            self._queues.setdefault(entry.key, []).append(entry)

    def take(self, asked: RecordedRequest, call: Call, history: History) -> Reply | None:
        if call.dialect is MCP and not self._has_migrated_mcp:
            self._migrate_mcp()
        self._read(history)
        queue = self._queues.get((key := self._keys.of(asked)).hash, [])

        def matching(entries: Iterable[_Entry]) -> Iterator[_Entry]:
            return (entry for entry in entries if not self._conflict(asked, key, entry))

        played = [entry for entry in queue if entry.request is not None]
        spoiled = [
            each for each in played if not self._arrived.get(each.request, each.request not in self._struck)
        ]
        entry = next(matching(chain(spoiled, (each for each in queue if each.request is None))), None)
        # An agent may discard a late reply, and may shake hands or log in as often as it likes.
        if entry is None and (last := next(matching(reversed(played)), None)):
            is_routine = call.info.housekeeping or is_a_grant(call.request)
            # A read that follows a write may be asking whether that happened, which an old reply cannot say.
            is_outdated = reads(call) and (last.request or 0) < self._latest_write
            entry = last if is_routine or (last.request in self._struck and not is_outdated) else None
        if entry is None:
            return None
        entry.request = call.id
        if may_write(call) and not reads(call):
            self._latest_write = call.id
        return self._reply(entry)

    def _read(self, history: History) -> None:
        for event in history.events[self._events_read :]:
            if isinstance(event, Fired) and event.request is not None:
                self._struck.add(event.request)
            elif isinstance(event, Replied):
                self._arrived[event.request] = event.ending == "whole" and event.source == "recording"
        self._events_read = len(history.events)

    def _conflict(self, asked: RecordedRequest, key: Key, entry: _Entry) -> str | None:
        """How a request differs from an entry with its key."""
        recorded = self._recorded(entry)
        pairs = zip(key.hidden, self._keys.of(recorded).hidden, strict=True) if key.hidden else ()
        hidden = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
        if recorded.selectors is None:
            if any(ours != REDACTED and ours not in self._labels for ours, _ in hidden):
                return _CANNOT_TELL
        elif differs := selectors.conflict(asked.selectors or {}, recorded.selectors):
            return differs
        elif changed := [(ours, theirs) for ours, theirs in hidden if theirs != REDACTED]:
            return "has another hidden value than the recording: {} in place of {}".format(*changed[0])
        queue = self._queues[entry.key]
        return details.conflict(asked, recorded, lambda: map(self._recorded, queue), self._data_ids)

    @cached_property
    def _labels(self) -> set[str]:
        """The labels of the hidden values that the recording is known to have been made with."""
        return {label for each in self._recording for label in details.labels_in(ascii(each.model_dump()))}

    def explain(self, asked: RecordedRequest) -> str:
        what, key = _name(asked), self._keys.of(asked)
        queue = self._queues.get(key.hash, [])
        for entry in queue:
            if entry.request is None and (differs := self._conflict(asked, key, entry)):
                return f"{what} {differs}"
        unused = [entry for entry in self._entries if entry.request is None]
        older = [entry for entry in unused if entry.is_of_0_1_0 and entry.key != key.hash]
        text = asked.key if older else ""
        if any(details.fits(text, self._recorded(entry).key) for entry in older):
            return f"{what} {_CANNOT_TELL}"
        if queue:
            return f"{what} was sent more often than the {len(queue)} recorded"
        # The unused come first, in the recording's order: they are what should have come next.
        for pool in (unused, [entry for entry in self._entries if entry.request is not None]):
            recorded = map(self._recorded, pool)
            alike = (each.body for each in recorded if _name(each) == what)
            if differs := from_the_nearest(asked.body, alike):
                return f"{what} {differs}"
        if not unused:
            return f"{what} is not in the recording"
        due = self._recorded(unused[0])
        return f"{what} is not in the recording, whose next request is {_name(due)}"


def may_write(call: Call) -> bool:
    return not (call.safe_to_repeat or call.info.housekeeping or is_a_grant(call.request))


def reads(call: Call) -> bool:
    """Whether it asks for a service's state."""
    info = call.info
    if info.tool:
        return call.safe_to_repeat or call.dialect.is_idempotent(call.request, info)
    if info.generates or info.method in ("PUT", "DELETE"):
        return False
    return info.harmless or call.dialect.is_idempotent(call.request, info)


def _name(request: RecordedRequest) -> str:
    if request.method != STDIO:
        return f"{request.method} {request.target}"
    return f"{dig(request.body, 'method')} {dig(request.body, 'params', 'name') or ''}".strip()


def _outline(request: RecordedRequest) -> Outline:
    """What stays equal whatever a request's texts say. It tells the requests of a conversation apart."""
    fields = request.body.values() if isinstance(request.body, dict) else ()
    return (request.method, *sorted(len(each) for each in fields if isinstance(each, list)))
