"""Claude through Bedrock's InvokeModel, which Anthropic's SDK uses: its bodies, in Bedrock's framing."""

from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request
from hardknock_chaos.protocols.models.anthropic import Anthropic
from hardknock_chaos.protocols.models.base import ScriptedReply
from hardknock_chaos.protocols.models.bedrock_api import BedrockDialect, endpoint, read_exception


class BedrockClaude(BedrockDialect, Anthropic):
    """The dialect of `/model/ID/invoke` and `/model/ID/invoke-with-response-stream`, for Claude."""

    def serves(self, request: Request) -> bool:
        is_invoked = (endpoint(request)[1] or "").startswith("invoke")
        return is_invoked and "anthropic_version" in request.json and "messages" in request.json

    def recognises(self, request: Request) -> bool:
        return self.serves(request)

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        read_exception(document, info)
        super().read(request, document, info)

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        events = super().streamed_reply(request, reply)
        return [aws_events.chunk(data) for event in events if (data := sse.data_of(event))]
