"""Claude through Bedrock's InvokeModel, which Anthropic's SDK uses: its bodies, in Bedrock's framing."""

from hardknock_chaos.protocols import aws_events
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, encode_as_utf8
from hardknock_chaos.protocols.models.anthropic import Anthropic
from hardknock_chaos.protocols.models.bedrock_api import BedrockDialect, endpoint, read_exception

_BROKEN = "modelStreamErrorException"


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

    def frame(self, document: JsonObject) -> bytes:
        if _BROKEN in document:
            return aws_events.frame(_BROKEN, document[_BROKEN])
        return aws_events.chunk(encode_as_utf8(document))

    def failure(self, *, is_whole: bool) -> JsonObject:
        if is_whole:
            return super().failure(is_whole=is_whole)
        return {_BROKEN: {"message": "The system encountered an unexpected error during processing."}}
