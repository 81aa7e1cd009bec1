import json
from email.utils import formatdate

import pytest

from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.replies import Scrubber, headers_for, notice_in_reply
from hardknock_chaos.redaction.redactor import Redactor
from tests.recordings.test_redacted import replaying
from tests.support.dialects import CHAT

THEN, NOW = 1_700_000_000, 1_800_000_000
SECRET = "Zq8vLm2Xw9Rt4Kp7Yn3Bc6Hd1F"
GET = Request("GET", "/")


def recorded(*headers, request=GET, dialect=HTTP, body=b""):
    call, redactor = Call(1, request, dialect, dialect.describe(request), 1, 1), Redactor(["passed-secret"])
    said = notice_in_reply(redactor, call, headers, [body], is_stream=False)
    return Scrubber(call, Places({}), redactor, now=THEN, said=said).whole(200, headers, body)


def replayed(*headers):
    return dict(headers_for(recorded(*headers), GET, Places({}), NOW))


def date(at):
    return formatdate(at, usegmt=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x-next-page", "2"),
        ("x_total.count", "41"),
        ("x-ms-continuation-token", SECRET),
        ("x-ratelimit-remaining-tokens", "149984"),
        ("x-ratelimit-reset-tokens", "6ms"),
        ("x-amzn-errortype", "ThrottlingException"),
        ("www-authenticate", 'Bearer error="invalid_token"'),
        ("retry-after", "30"),
        ("last-modified", date(THEN - 5)),
        ("expires", date(0)),
    ],
)
def test_a_header_comes_back_as_it_was(name, value):
    assert replayed((name.upper(), value)) == {name: value}


def test_repeated_headers_are_all_kept():
    assert replayed(("Link", "</2>; rel=next"), ("Link", "</9>; rel=last")) == {
        "link": "</2>; rel=next, </9>; rel=last"
    }


def test_dates_keep_their_distance_from_the_reply_however_wrong_the_services_clock():
    def at(now):
        return {
            "date": date(now),
            "retry-after": date(now + 30),
            "x-ratelimit-reset": str(now + 60),
            "x-rate-limit-reset": f"{now + 2}000",
        }

    assert replayed(*at(THEN + 500).items()) == at(NOW)
    reset = ("anthropic-ratelimit-tokens-reset", "2023-11-14T22:13:30Z")
    assert replayed(reset) == {reset[0]: "2027-01-15T08:00:10Z"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            (name, SECRET)
            for name in ("x-api-key", "x-subject-token", "x-csrf", "x-session", "x-auth-user-ticket")
        ),
        *((name, SECRET) for name in ("openai-organization", "anthropic-organization-id", "x-user-email")),
        ("set-cookie", f"a={SECRET}; Path=/"),
        ("authorization", f"Bearer {SECRET}"),
        ("x-upload-url", f"https://example.test/a?sig={SECRET}"),
        ("x-debug", f"token={SECRET}"),
        ("x-debug", f"ghp_{SECRET}"),
        ("x-debug", "saw passed-secret"),
    ],
)
def test_no_secret_or_account_is_stored(name, value):
    kept = recorded(("x-first", "1"), (name, value)).model_dump_json()
    assert (SECRET in kept, "passed-secret" in kept) == (False, False)


def test_what_describes_the_recorded_bytes_or_connection_is_left_out():
    names = ("x-amz-crc32", "content-md5", "content-digest", "content-length", "alt-svc")
    assert replayed(*((name, "12") for name in names)) == {}
    assert recorded(("content-length", "12"), request=Request("HEAD", "/")).headers == {
        "content-length": "12"
    }


def test_an_id_that_the_service_sends_back_is_this_trials():
    first, second = (Request("GET", "/", (("X-Request-Id", each),)) for each in ("made-up-1", "made-up-2"))
    reply = recorded(("x-correlation-id", "made-up-1"), request=first)
    assert headers_for(reply, second, Places({}), NOW) == (("x-correlation-id", "made-up-2"),)


async def test_a_hidden_header_excuses_no_failure():
    request = Request("POST", "/chat/completions", (), json.dumps({"model": "m", "messages": []}).encode())
    assert recorded(("x-region", "in passed-secret"), request=request, dialect=CHAT).headers == {}
    reply = Reply(status=200, headers=recorded(("x-csrf", SECRET)).headers)
    ask = replaying([RecordedExchange(request=RecordedRequest(method="GET", target="/"), reply=reply)])
    heard = await ask("/")
    assert (heard.status, heard.is_excused) == (200, False)
