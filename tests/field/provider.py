"""A provider on HK_PORT that plays the script in its argument, so that there is something to record."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.protocols.models.openai_chat import OpenAIChat
from hardknock_chaos.protocols.models.openai_responses import OpenAIResponses


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request("POST", self.path, (), self.rfile.read(int(self.headers["content-length"])))
        dialect = OpenAIResponses() if request.path.endswith("/responses") else OpenAIChat()
        response = dialect.play(request, [Turn(**turn) for turn in json.loads(sys.argv[1])])
        self.send_response(response.status)
        for name, value in (*response.headers, ("content-length", len(response.body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Provider).serve_forever()
