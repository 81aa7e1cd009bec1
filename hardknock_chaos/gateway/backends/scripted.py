"""The built-in scripted model."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from hardknock_chaos.gateway.core.sink import Sink, deliver
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.messages import Request, Response, json_response
from hardknock_chaos.protocols.models.base import ModelDialect, Turn, prompt_tokens
from hardknock_chaos.protocols.recognise import likeliest_model_dialect


class ScriptedModel:
    """The backend that plays a script of turns, in the dialect of each request."""

    def __init__(self, script: Sequence[Turn]) -> None:
        self._script = script

    async def __call__(self, call: Call, sink: Sink) -> None:
        sink.reached()
        dialect = (
            call.dialect if isinstance(call.dialect, ModelDialect) else likeliest_model_dialect(call.request)
        )
        await deliver(self._answer(call.request, dialect), sink, "service")

    def _answer(self, request: Request, dialect: ModelDialect) -> Response:
        if problem := dialect.missing_package():
            return dialect.error(request, ErrorSpec(400, message=problem.replace("\n", ". ")))
        if dialect.serves(request):
            if request.json:
                return dialect.play(request, self._script)
            return dialect.error(request, ErrorSpec(400, message="The request's body is not a JSON object."))
        if dialect.counts_tokens(request):
            return json_response(200, dialect.token_count(prompt_tokens(request)))
        if request.method == "GET" and (found := re.search(r"/models(?:/(.+))?$", unquote(request.path))):
            return json_response(
                200, dialect.model_entry(found[1]) if found[1] else dialect.model_list("scripted")
            )
        message = f"The scripted model has no {request.method} {request.path} in the {dialect.name} protocol."
        return dialect.error(request, ErrorSpec(404, message=message))
