"""The model dialects, as the gateway has them."""

from hardknock_chaos.protocols.recognise import dialects_of

CHAT, RESPONSES = dialects_of("openai")
CONVERSE, INVOKE = dialects_of("bedrock")
[ANTHROPIC], [GEMINI] = dialects_of("anthropic"), dialects_of("gemini")
