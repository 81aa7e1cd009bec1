"""The challenge in an MCP server's 401, which tells a client where to sign in."""

from hardknock_chaos.gateway.core.replies import HeadEditor
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.oauth_flow import metadata_url_in, with_metadata_url


class Challenges:
    """The middleware that has a fault's 401 say where the OAuth metadata is, as the server's own did."""

    def __init__(self) -> None:
        self._metadata_url: str | None = None

    async def handle(self, onward: Backend, call: Call, sink: Sink) -> None:
        await onward(call, HeadEditor(sink, self._edit))

    def _edit(self, head: Head) -> Head:
        if head.status == 401 and head.is_genuine:
            self._metadata_url = metadata_url_in(head.headers) or self._metadata_url
        elif head.status == 401 and self._metadata_url:
            head.headers = with_metadata_url(head.headers, self._metadata_url)
        return head
