"""What the page's search finds a trial by, beyond its row in the list."""

from collections.abc import Iterator

from hardknock_chaos import history as events
from hardknock_chaos.history import History
from hardknock_chaos.reports.wording.text import one_line
from hardknock_chaos.results import Trial

_LONGEST_TERM = 300


def terms(trial: Trial, history: History) -> tuple[str, str]:
    """The faults and statuses that it met, which are few and always kept; and its messages."""
    said = [trial.reason, trial.last_words, *trial.explanations.values(), *_messages(history)]
    if check := trial.failed_check:
        said = [check.name, check.message, *said]
    messages = dict.fromkeys(one_line(text[:_LONGEST_TERM]) for text in said if text)
    return one_line(" ".join(dict.fromkeys(_codes(history)))), " ".join(messages)


def _codes(history: History) -> Iterator[str]:
    for event in history.events:
        if isinstance(event, events.Fired):
            yield event.kind
        if isinstance(event, events.Fired | events.Replied) and event.status:
            yield str(event.status)


def _messages(history: History) -> Iterator[str | None]:
    for event in history.events:
        match event:
            case events.Checked() if event.outcome != "accepted":
                yield from (event.name, event.output)
            case events.Replied():
                yield event.error
            case events.Fired():
                yield event.detail
            case events.AskedForHelp() | events.Noted():
                yield event.text
