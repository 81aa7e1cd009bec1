import pytest

from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest
from hardknock_chaos.recordings.replies import Scrubber, pieces_for
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.redaction.redactor import Redactor

REQUEST = Request("GET", "/orders/7", (), b"")


def replayed(body):
    call = Call(1, REQUEST, HTTP, HTTP.describe(REQUEST), step=1, attempt=1)
    reply = Scrubber(call, Places({"HOME": "/first/home"}), Redactor()).whole(200, (), body.encode())
    exchange = RecordedExchange(request=RecordedRequest(method="GET", target="/orders/7"), reply=reply)
    stored = Recording.of([exchange, exchange]).reply(1)
    return b"".join(pieces_for(stored, REQUEST, Places({"HOME": "/second/home"}))).decode()


@pytest.mark.parametrize(
    "body",
    [
        '{"item":"kettle","at":"/first/home"}',
        '{"item": "th\\u00e9", "sizes": [1, 2], "at": "/first/home"}',
        '{\n  "item": "thé",\n  "sizes": [\n    1\n  ],\n  "at": "/first/home"\n}\n',
        '{"price":1.10,"link":"a\\/b","tag":"\\u003cb\\u003e"}',
        '{ "item" : "kettle" }\r\n',
    ],
)
def test_json_is_replayed_as_the_service_wrote_it(body):
    assert replayed(body) == body.replace("first", "second")
