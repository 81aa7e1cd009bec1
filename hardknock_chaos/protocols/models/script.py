"""Which turn of its script the scripted model plays next."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import ModelDialect, ToolCall, Turn
from hardknock_chaos.protocols.models.conversation import Message, Result, text_in
from hardknock_chaos.protocols.models.parts import first_half

OnToolError = Literal["continue", "retry", "stop"]
Flaw = Literal["max_tokens", "no_answer", "bad_arguments", "unknown_tool"]
"""What a fault can do to a reply, such that a real model would make that reply again."""

MAX_RETRIES = 3
_TURNS_TO_A_SCRIPT = 10**6
_OPENING_CHARACTERS = 200
# Not a count or a field that says there was none, as in "0 failed" or `"error": null`.
_TELLS_OF_FAILURE = re.compile(
    r"""(?<!\b0 )(?<!\bno )(?:error|\bfailed|exception|\btraceback)\b"""
    r"""(?!\W{1,4}(?:null|none|false|0)\b|": ?"")"""
    r"|(?:return.?code|exit.?(?:code|status)|exited with(?: code)?)\W{1,4}[1-9]",
    re.IGNORECASE,
)
_ASKS_AGAIN = re.compile(
    r"invalid|not valid|malformed|truncated|cut (?:off|short)|incomplete|missing"
    r"|again|could not|cannot|unable",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Branch:
    """A script of its own, for the conversations whose system or first user message matches `when`."""

    when: str
    then: Sequence[Turn]


class Refusal(Exception):
    """A request that gets a 400. Its argument is the message."""


@dataclass(frozen=True)
class Move:
    """A reply that the model has chosen."""

    turn: Turn
    number: int
    """What the reply's ids are made of: the script's number, and how many turns came before."""
    place: int
    """The position of its item in the script."""
    retries: int = 0
    has_stopped: bool = False
    ignores: str | None = None
    """The tool whose failure it passes over."""
    flaw: Callable[[], Flaw | None] = lambda: None


class Player:
    """The player of a script for one trial. It remembers its moves, and a retry gets the same one."""

    def __init__(self, items: Sequence[Turn | Branch], on_tool_error: OnToolError = "continue") -> None:
        main = Branch("", [each for each in items if isinstance(each, Turn)])
        self._scripts = [main, *(each for each in items if isinstance(each, Branch))]
        self._on_tool_error = on_tool_error
        self._moves: dict[tuple[int | None, int], Move] = {}

    def move(self, request: Request, dialect: ModelDialect, flaw: Callable[[], Flaw | None]) -> Move:
        """The reply to a request. `flaw` will tell later what a fault made of that reply."""
        messages, chained_to = dialect.conversation(request), dialect.previous_reply(request)
        number, opening = dialect.assistant_turns(request), None
        if chained_to is None:
            system = text_in([each.content for each in messages if each.role == "system"])
            asked = (each.content for each in messages if each.role == "user" and not each.results)
            first = text_in(next(asked, ""))
            number, opening = number + self._choose(system, first) * _TURNS_TO_A_SCRIPT, hash(first)
        elif stored := self._moves.get((None, chained_to)):
            calls = [dialect.call_id(chained_to, index) for index in range(len(stored.turn.tool_calls))]
            if stored.flaw() == "no_answer":
                calls = []
            messages = [Message("model", "", calls=calls), *messages]
        else:
            raise Refusal(f"Previous response with id 'resp_{chained_to:08d}' not found.")
        if objection := dialect.objection_to(request, messages):
            raise Refusal(objection)
        script, turns_before = divmod(number, _TURNS_TO_A_SCRIPT)
        last = self._moves.get((opening, number - 1))
        if not (move := last and self._reaction(last, messages)):
            turns, place = self._scripts[script].then, last.place + 1 if last else turns_before
            failed = _failed_calls(last.turn, messages) if last else []
            move = Move(
                turns[min(place, len(turns) - 1)], number, place, ignores=failed[0].name if failed else None
            )
        move = replace(move, turn=dialect.playable(request, move.turn), number=number, flaw=flaw)
        self._moves[opening, number] = self._moves[None, number] = move
        return move

    def _reaction(self, last: Move, messages: Sequence[Message]) -> Move | None:
        """What takes the place of the script's next item, because of how the last one went."""
        turn, flaw, again = last.turn, last.flaw(), replace(last, ignores=None)
        if last.has_stopped or flaw == "no_answer":
            return again
        if flaw == "max_tokens" and not turn.tool_calls:
            return replace(again, turn=Turn(turn.say.removeprefix(first_half(turn.say))))
        if not (failed := _failed_calls(turn, messages, flaw)):
            return None
        if self._on_tool_error == "continue" and not flaw:
            return None
        if not flaw and (self._on_tool_error == "stop" or last.retries == MAX_RETRIES):
            return replace(
                again, turn=Turn(f"I cannot go on: the tool {failed[0].name} failed."), has_stopped=True
            )
        return replace(again, turn=Turn(calls=failed), retries=last.retries + (not flaw))

    def _choose(self, *texts: str) -> int:
        for number, branch in enumerate(self._scripts[1:], 1):
            if any(re.search(branch.when, text) for text in texts):
                return number
        if self._scripts[0].then:
            return 0
        raise Refusal(
            "No `when` of the script matches the request's system or first user message, and the script has "
            "no other items. Add a `say` or a `call` for such requests."
        )


def _failed_calls(turn: Turn, messages: Sequence[Message], flaw: Flaw | None = None) -> list[ToolCall]:
    """The calls of the model's last turn that the conversation shows to have failed.

    A flaw is always in the last call. After one, a call that the agent left out has failed too."""
    since = list(takewhile(lambda each: each.role != "model", reversed(messages)))
    own = list(takewhile(lambda each: each.role == "model", reversed(messages[: len(messages) - len(since)])))
    results = {result.call: result for each in since for result in each.results}
    answers = [results.get(call) for call in dict.fromkeys(call for each in own[::-1] for call in each.calls)]
    failed = []
    for index, call in enumerate(turn.tool_calls):
        result = answers[index] if index < len(answers) else None
        its_flaw = flaw if index == len(turn.tool_calls) - 1 else None
        if _is_a_failure(result, its_flaw) if result else flaw:
            failed.append(call)
    return failed


def _is_a_failure(result: Result, flaw: Flaw | None) -> bool:
    opening = text_in(result.content)[:_OPENING_CHARACTERS]
    if result.is_error or flaw == "unknown_tool" or _TELLS_OF_FAILURE.search(opening):
        return True
    return bool(flaw and _ASKS_AGAIN.search(opening))
