"""The built-in scripted model."""

import re
from collections.abc import Sequence
from functools import partial
from typing import cast, get_args
from urllib.parse import unquote

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Sink, deliver
from hardknock_chaos.history import Fired, Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.messages import Response, json_response
from hardknock_chaos.protocols.models.base import ModelDialect, Turn, prompt_tokens
from hardknock_chaos.protocols.models.script import Branch, Flaw, OnToolError, Player, Refusal
from hardknock_chaos.protocols.recognise import likeliest_model_dialect

_FLAWS = get_args(Flaw)


class ScriptedModel:
    """The backend that plays a script, in the dialect of each request."""

    def __init__(
        self, script: Sequence[Turn | Branch], recorder: Recorder, on_tool_error: OnToolError = "continue"
    ) -> None:
        self._player = Player(script, on_tool_error)
        self._recorder = recorder

    async def __call__(self, call: Call, sink: Sink) -> None:
        sink.reached()
        dialect = (
            call.dialect if isinstance(call.dialect, ModelDialect) else likeliest_model_dialect(call.request)
        )
        try:
            response = (self._generate if dialect.serves(call.request) else self._answer)(call, dialect)
        except Refusal as refusal:
            self._note(call, f"The scripted model refused the request: {refusal}", "script_refused")
            response = dialect.error(call.request, ErrorSpec(400, message=str(refusal)))
            await deliver(response, sink, "service", permanent=True)
        else:
            await deliver(response, sink, "service")

    def _generate(self, call: Call, dialect: ModelDialect) -> Response:
        if not call.request.json:
            raise Refusal("The request's body is not a JSON object.")
        flaw = partial(self._flaw_in, call.id, len(self._recorder.history.events))
        move = self._player.move(call.request, dialect, flaw)
        if move.ignores and self._recorder.has_fired:
            text = (
                f"The scripted model went on although the tool {move.ignores} had failed, as a real model "
                "may not. Its service's `on_tool_error` can make it retry or stop."
            )
            self._note(call, text, "script_went_on")
        return dialect.play(call.request, [move.turn], move.number)

    def _flaw_in(self, request: int, since: int) -> Flaw | None:
        """What a fault made of the reply that began at this point of the history."""
        if not self._recorder.has_fired:
            return None
        events = self._recorder.history.events[since:]
        codes = (each.code for each in events if isinstance(each, Fired) and each.request == request)
        return next((cast(Flaw, code) for code in codes if code in _FLAWS), None)

    def _note(self, call: Call, text: str, code: str) -> None:
        if call.id:  # the agent asked, and not a check
            self._recorder.add(Noted(text=text, code=code))

    def _answer(self, call: Call, dialect: ModelDialect) -> Response:
        request = call.request
        if dialect.counts_tokens(request):
            return json_response(200, dialect.token_count(prompt_tokens(request)))
        if request.method == "GET" and (found := re.search(r"/models(?:/(.+))?$", unquote(request.path))):
            return json_response(
                200, dialect.model_entry(found[1]) if found[1] else dialect.model_list("scripted")
            )
        message = f"The scripted model has no {request.method} {request.path} in the {dialect.name} protocol."
        return dialect.error(request, ErrorSpec(404, message=message))
