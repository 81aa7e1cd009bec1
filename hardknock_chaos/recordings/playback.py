"""Which recorded reply a request gets."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property

from hardknock_chaos.history import Fired, History, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.recordings import details, selectors
from hardknock_chaos.recordings.difference import difference
from hardknock_chaos.recordings.recording import RecordedRequest, Recording, Reply
from hardknock_chaos.redaction.redactor import REDACTED

_CANNOT_TELL = (
    f"cannot be compared with the recording, in which version 0.1.0 wrote {REDACTED} for a passed value. "
    "That may have been any model or prompt, so the request counts as changed"
)


@dataclass
class _Cue:
    question: RecordedRequest
    reply: Reply
    request: int | None = None
    """The latest to be given this reply."""


class Playback:
    """Equal requests get their replies in turn. One that never reached the agent is given again."""

    def __init__(self, recording: Recording, data_ids: Container[str] = ()) -> None:
        """`data_ids` are those that the agent can have read, and so has not made up."""
        self._data_ids = data_ids
        self._recording = recording
        self._cues = [_Cue(entry.request, entry.reply) for entry in recording.exchanges]
        self._line_up()

    def redact_anew(self, redact: Callable[[RecordedRequest], RecordedRequest]) -> None:
        """A recording without `selectors` was made when fewer values counted as secrets."""
        for cue in self._cues:
            if cue.question.selectors is None:
                cue.question = redact(cue.question)
        self._line_up()

    def spell_out(self, asked: RecordedRequest) -> None:
        """Puts its values in place of their labels, in the recorded requests that differ by no more."""
        text = asked.text
        for cue in self._cues:
            if cue.question.key != asked.key and details.spells_out(text, cue.question.text):
                cue.question = cue.question.model_copy(update={"target": asked.target, "body": asked.body})
        self._line_up()

    def _line_up(self) -> None:
        self._queues: dict[str, list[_Cue]] = {}
        for cue in self._cues:
            self._queues.setdefault(cue.question.key, []).append(cue)

    def take(self, question: RecordedRequest, call: Call, history: History) -> Reply | None:
        queue = [cue for cue, differs in self._compared(question) if not differs]
        struck = {fired.request for fired in history.of(Fired) if fired.request is not None}
        arrived = {
            reply.request: reply.ending == "whole" and reply.source == "recording"
            for reply in history.of(Replied)
        }
        played = [(cue, cue.request) for cue in queue if cue.request is not None]
        spoiled = [cue for cue, request in played if not arrived.get(request, request not in struck)]
        unplayed = [cue for cue in queue if cue.request is None]
        # An agent may discard a reply that was merely late, and may shake hands as often as it likes.
        again = [cue for cue, request in played[-1:] if request in struck or call.facts.housekeeping]
        for cue in (*spoiled, *unplayed, *again):
            cue.request = call.id
            return cue.reply
        return None

    def _compared(self, question: RecordedRequest) -> list[tuple[_Cue, str | None]]:
        queue = self._queues.get(question.key, [])
        alike = [cue.question for cue in queue]
        return [(cue, self._conflict(question, cue.question, alike)) for cue in queue]

    def _conflict(
        self, asked: RecordedRequest, recorded: RecordedRequest, alike: list[RecordedRequest]
    ) -> str | None:
        hidden = details.hidden_values(asked, recorded)
        if recorded.selectors is None:
            if any(ours != REDACTED and ours not in self._labels for ours, _ in hidden):
                return _CANNOT_TELL
        elif differs := selectors.conflict(asked.selectors or {}, recorded.selectors):
            return differs
        elif changed := [(ours, theirs) for ours, theirs in hidden if theirs != REDACTED]:
            return "has another hidden value than the recording: {} in place of {}".format(*changed[0])
        return details.conflict(asked, recorded, alike, self._data_ids)

    @cached_property
    def _labels(self) -> set[str]:
        """Of the hidden values that the recording is known to have been made with."""
        return details.labels_in(ascii(self._recording.as_data()))

    def explain(self, question: RecordedRequest) -> str:
        for cue, differs in self._compared(question):
            if differs and cue.request is None:
                return f"{question.method} {question.target} {differs}"
        unused = [cue.question for cue in self._cues if cue.request is None]
        older = (each.key for each in unused if each.selectors is None and each.key != question.key)
        if any(details.fits(question.key, key) for key in older):
            return f"{question.method} {question.target} {_CANNOT_TELL}"
        return difference(question, unused, [cue.question for cue in self._cues if cue.request is not None])
