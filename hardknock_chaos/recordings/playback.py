"""Which recorded reply a request gets."""

from collections.abc import Callable, Container
from dataclasses import dataclass

from hardknock_chaos.history import Fired, History, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.recordings.details import conflict
from hardknock_chaos.recordings.difference import difference
from hardknock_chaos.recordings.places import with_texts
from hardknock_chaos.recordings.tape import Question, Recording, Reply


@dataclass
class _Cue:
    question: Question
    reply: Reply
    request: int | None = None
    """The latest to be given this reply."""


class Playback:
    """Equal requests get their replies in turn. One that never reached the agent is given again."""

    def __init__(self, recording: Recording, data_ids: Container[str] = ()) -> None:
        """`data_ids` are those that the agent can have read, and so has not made up."""
        self._data_ids = data_ids
        self._cues = [_Cue(entry.request, entry.reply) for entry in recording.exchanges]
        self._line_up()

    def redact_anew(self, redact: Callable[[str], str]) -> None:
        """A recording without `details` was made when fewer values counted as secrets."""
        for cue in self._cues:
            if (old := cue.question).details is None:
                redacted = {"target": redact(old.target), "body": with_texts(old.body, redact)}
                cue.question = old.model_copy(update=redacted)
        self._line_up()

    def _line_up(self) -> None:
        self._queues: dict[str, list[_Cue]] = {}
        for cue in self._cues:
            self._queues.setdefault(cue.question.key, []).append(cue)

    def take(self, question: Question, call: Call, history: History) -> Reply | None:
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

    def _compared(self, question: Question) -> list[tuple[_Cue, str | None]]:
        queue = self._queues.get(question.key, [])
        alike = [cue.question for cue in queue]
        return [(cue, conflict(question, cue.question, alike, self._data_ids)) for cue in queue]

    def explain(self, question: Question) -> str:
        for cue, differs in self._compared(question):
            if differs and cue.request is None:
                return f"{question.method} {question.target} {differs}"
        unused = [cue.question for cue in self._cues if cue.request is None]
        return difference(question, unused, [cue.question for cue in self._cues if cue.request is not None])
