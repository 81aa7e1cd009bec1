"""What OpenAI's two generating endpoints share."""

from abc import ABC
from urllib.parse import urlsplit

from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.messages import JsonObject, Request, Response
from hardknock_chaos.protocols.models.base import ModelDialect, prompt_tokens
from hardknock_chaos.protocols.models.openai_errors import error_response

CREATED = 1_750_000_000


class OpenAIDialect(ModelDialect, ABC):
    name = "openai"
    key_variables = ("OPENAI_API_KEY",)
    counting_endpoint = "/responses/input_tokens"

    def base_urls(self, url: str) -> dict[str, str]:
        versioned = url if urlsplit(url).path else f"{url}/v1"  # The SDK does not add the version.
        return dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), versioned)

    def error(self, request: Request, trouble: ErrorSpec) -> Response:
        return error_response(trouble)

    def token_count(self, request: Request) -> JsonObject:
        return {"object": "response.input_tokens", "input_tokens": prompt_tokens(request)}

    def model_entry(self, name: str) -> JsonObject:
        return {"id": name, "object": "model", "created": CREATED, "owned_by": "system"}

    def model_list(self, name: str) -> JsonObject:
        return {"object": "list", "data": [self.model_entry(name)]}
