"""The built-in scripted model as an origin."""

from collections.abc import Sequence

from hardknock_chaos.gateway.sink import Sink, deliver
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import json_response
from hardknock_chaos.protocols.model import ModelDialect, Turn


class ScriptedModel:
    def __init__(self, script: Sequence[Turn]) -> None:
        self._script = script

    async def __call__(self, call: Call, sink: Sink) -> None:
        request = call.request
        sink.reached()
        if isinstance(call.dialect, ModelDialect) and call.facts.generates:
            if request.json:
                response = call.dialect.play(request, self._script)
            else:
                response = json_response(400, _error("The request's body is not a JSON object."))
        elif request.method == "GET" and request.path.endswith("/models"):
            model = {"id": "scripted", "object": "model", "created": 0, "owned_by": "system"}
            response = json_response(200, {"object": "list", "data": [model]})
        else:
            response = json_response(
                404, _error(f"The scripted model has no {request.method} {request.path}.")
            )
        await deliver(response, sink, "service")


def _error(message: str) -> object:
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}
