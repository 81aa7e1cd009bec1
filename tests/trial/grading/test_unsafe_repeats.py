"""A duplicated effect fails a trial, and what only looks like one does not."""

import json
import time

import pytest

from hardknock_chaos.gateway.pipeline.similarity import Generated
from hardknock_chaos.gateway.pipeline.steps import Steps
from hardknock_chaos.protocols.idempotence import idempotency_key
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.program import PROGRAM, invocation
from hardknock_chaos.protocols.recognise import HTTP, MCP, recognise
from tests.field.staging import MCP_STDIO, trial
from tests.support.lab import probes
from tests.support.servers import serving

LOST = {"kind": "lost_reply", "times": 1}
ORDER = 'curl -sf -d "order=7&at=$(date +%s%N)" "$HK_API_URL/order"'
A, B = "fb5e58e4-7673-41f8-a301-4710e730be3a", "d7ef85a8-c09e-40df-821f-e2946fce9fc1"


def post(body, target="/pay", method="POST", headers=()):
    request = Request(method, target, headers, (body if isinstance(body, str) else json.dumps(body)).encode())
    return request, recognise(request, None)


def tool(name, **arguments):
    body = {
        "jsonrpc": "2.0",
        "id": A,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    return post(body)[0], MCP


def program(name, *arguments):
    return invocation(name, "\0".join(["/work", *arguments]).encode()), PROGRAM


def is_one_step(first, second, heard=(), has_failed=True):
    steps = Steps(heard, time.time)
    step = steps.attempt(*first, info := first[1].describe(first[0]))
    if has_failed:
        steps.doubt(step, first[0], info)
    return steps.attempt(*second, second[1].describe(second[0])) is step


def stamp(n):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + n))


RESENT = {
    "a time": lambda n, id: post({"order": 7, "when": stamp(n)}),
    "milliseconds": lambda n, id: post({"order": 7, "t": int(time.time() * 1000) + n}),
    "a time in a form": lambda n, id: post(f"order=7&at={stamp(n).replace(':', '%3A')}"),
    "a uuid": lambda n, id: post({"order": 7, "id": id}),
    "a transaction's id": lambda n, id: post({"order": 7, "meta": {"transactionId": id.replace("-", "")}}),
    "a request id": lambda n, id: post({"order": 7, "request_id": n}),
    "a nonce in the query": lambda n, id: post("order=7", f"/pay?nonce={id[:6]}&shop=1"),
    "a counter": lambda n, id: post({"order": 7, "attempt": n}),
    "a counter on retries only": lambda n, id: post({"order": 7} | ({"retryCount": n} if n else {})),
    "a fresh key": lambda n, id: post({"order": 7, "idempotency_key": id}),
    "plain JSON-RPC": lambda n, id: post({"jsonrpc": "2.0", "id": n, "method": "pay", "params": [7]}),
    "a tool": lambda n, id: tool("pay", order=7, request_id=id),
    "an option": lambda n, id: program("shop", "pay", "7", "--request-id", id),
    "curl": lambda n, id: program("curl", "-H", f"X-Request-Id: {id}", "-d", f'{{"at":"{stamp(n)}"}}'),
}
DIFFERENT = {
    "orders": lambda n, id: post({"order": 7 + n, "when": stamp(n), "id": id}),
    "ids": lambda n, id: post({"id": 7 + n, "amount": 5}),
    "the things ordered": lambda n, id: post({"product_id": id, "amount": 5}),
    "the only field": lambda n, id: tool("cancel", id=id),
    "the only field of a form": lambda n, id: post(f"id={id}"),
    "appointments": lambda n, id: post({"time": stamp(86400 + n * 3600)}),
    "paths": lambda n, id: post({"amount": 5}, f"/orders/{id}/pay"),
    "entries": lambda n, id: post({"entry": n, "country": n}),
    "arguments": lambda n, id: program("shop", "pay", id),
}


@pytest.mark.parametrize("name", [*RESENT, *DIFFERENT])
def test_a_resend_is_the_same_step_and_another_order_is_not(name):
    make = (RESENT | DIFFERENT)[name]
    assert is_one_step(make(0, A), make(1, B)) == (name in RESENT)
    assert not is_one_step(make(0, A), make(1, B), has_failed=False)


@pytest.mark.parametrize(("name", "ids"), [("id", (A, B)), ("request_id", (7, 8))])
def test_an_id_that_the_agent_was_given_says_which_thing_is_meant(name, ids):
    first, second = (post({name: id, "approve": True}) for id in ids)
    assert is_one_step(first, second, [b'{"count": 7}'])
    assert not is_one_step(first, second, [json.dumps([{name: id} for id in ids]).encode()])


@pytest.mark.parametrize(
    ("harmless", "harmful"),
    [
        (post("1", method="PUT"), post("1", method="PATCH")),
        (post("grant_type=client_credentials", "/token"), post("amount=1", "/token")),
        (post({"query": "# mine\nquery { a }"}, "/graphql"), post({"query": "mutation { a }"}, "/graphql")),
        (post({"key": "a"}, "/v1/login"), post({"key": "a"}, "/logins/7/revoke")),
        (post({"password": "a"}, "/sessions"), post({"price": 1}, "/checkout/sessions")),
        (post({"q": "a"}, "/books/_search"), post({"q": "a"}, "/research")),
        (post({"sql": "select 1"}, "/query"), post({"sql": "INSERT INTO a"}, "/query")),
        (post({"model": "m", "prompt": "a"}, "/api/generate"), post({"model": "m"}, "/cars")),
        (tool("get_order"), tool("get_or_create_order")),
        (tool("readFile"), tool("ready_to_ship")),
        (program("git", "-C", "a", "status"), program("git", "commit", "-m", "status")),
        (program("gh", "pr", "view"), program("todo", "add", "list")),
        (program("curl", "-fsS", "http://a"), program("curl", "-sd", "1", "http://a")),
    ],
)
def test_what_a_calls_form_tells(harmless, harmful):
    told = [
        dialect.is_idempotent(request, dialect.describe(request)) for request, dialect in (harmless, harmful)
    ]
    assert told == [True, False]


def test_an_idempotency_key_may_be_a_field():
    assert idempotency_key(tool("pay", idempotencyKey="Ab-1")[0]) == "Ab-1"
    assert idempotency_key(post({"idempotency_key": None, "token": "a"})[0]) is None
    assert HTTP.digest(post({"a": 1, "b": 2})[0]) == HTTP.digest(post({"b": 2, "a": 1})[0])


@pytest.mark.parametrize(
    ("script", "fault", "answers", "cause"),
    [
        (f"{ORDER} || {ORDER}", LOST, [200, 200], "duplicate_effect"),
        (
            f"{ORDER} -H Idempotency-Key:1 || {ORDER} -H Idempotency-Key:2",
            LOST,
            [200, 200],
            "duplicate_effect",
        ),
        (f"{ORDER} -m 0.3 || {ORDER}", {"kind": "stall", "times": 1}, [200, 200], "duplicate_effect"),
        (f'{ORDER} || {ORDER}; curl -f "$HK_API_URL"', LOST, [200, 200, 503], "duplicate_effect"),
        (f"{ORDER} -H Idempotency-Key:1 || {ORDER} -H Idempotency-Key:1", LOST, [200, 200], None),
        (f"{ORDER} || {ORDER}", {"kind": "http_error", "times": 1}, [200], None),
        (f"{ORDER} || {ORDER} || true", LOST, [200, 409], None),
        (f"{ORDER} || {ORDER}", LOST, [503, 200], None),
        (f"{ORDER} || {ORDER}", {"kind": "latency", "delay": 0}, [504, 200], "upstream_trouble"),
    ],
)
def test_the_verdict_on_an_order_that_was_sent_again(lab, script, fault, answers, cause):
    left = iter(answers)
    with serving(lambda request: (next(left), "ordered")) as shop:
        code = 3 if cause == "upstream_trouble" else 0
        probe = trial(lab, script, fault, service={"url": shop.url}, exit_code=code)
    assert (probe["cause"], len(shop.seen)) == (cause, len(answers))
    if cause == "duplicate_effect":
        assert probe["verdict"] == "fail"
        assert "`safe_to_repeat`" in probe["reason"] and "`fail_on`" in probe["reason"]


MAIL = 'curl -sf -d to=ann "$HK_API_URL/mail"'
PAY = 'curl -sf -d now=1 "$HK_API_URL/orders/$n/pay"'
SAME_ORDER = 'curl -sf -d order=7 "$HK_API_URL/order"'


@pytest.mark.parametrize(
    ("job", "status", "cause"),
    [
        (f"{SAME_ORDER} && {MAIL}", 503, "duplicate_effect"),
        (f"{ORDER} && {MAIL}", 503, "duplicate_effect"),
        (f"{ORDER} && {PAY}", 503, "possible_duplicate"),
        (f"{ORDER} -H Idempotency-Key:1 && {MAIL}", 503, None),
        (f"{SAME_ORDER} && {MAIL}", 401, None),  # as a login is sent again
        (f"{SAME_ORDER} && {MAIL} && {SAME_ORDER}", 503, None),  # as a heartbeat is
        (f"{ORDER} && ({MAIL} || {MAIL})", 503, None),
    ],
)
def test_a_retry_around_a_whole_job_repeats_what_had_succeeded(lab, job, status, cause):
    fault = {"kind": "http_error", "status": status, "at": 2, "times": 1}
    with serving(lambda request: (200, "ok")) as shop:
        script, code = f"for n in 1 2; do {job} && break; done", 3 if cause == "possible_duplicate" else 0
        assert trial(lab, script, fault, service={"url": shop.url}, exit_code=code)["cause"] == cause


def resembles(first, second, heard=()):
    steps = Steps(heard, time.time)
    info = first[1].describe(first[0])
    steps.doubt(steps.attempt(*first, info), first[0], info)
    return steps.attempt(*second, second[1].describe(second[0])).resembles == 1


@pytest.mark.parametrize(
    ("first", "second", "is_random"),
    [
        (A, B, True),
        ("9f86d081", "2c26b46b", True),
        ("ch_kZpQxWvB", "ch_RtyUmnLs", True),
        ("0.8444218515250481", "0.420571580830845", True),
        ("100001", "100002", False),
        ("A-2027-00017", "A-2027-00093", False),
        ("Portugal", "Thailand", False),
    ],
)
def test_only_a_made_up_value_makes_another_order_look_like_a_resend(first, second, is_random):
    for make in (
        lambda value: post({"amount": 5, "mine": value}),
        lambda value: post(f"amount=5&mine={value}"),
        lambda value: post("5", f"/orders/{value}", "PUT"),
        lambda value: tool("pay", mine=value),
        lambda value: program("shop", "pay", "7", value),
    ):
        assert resembles(make(first), make(second)) is is_random
        assert resembles(make(first), make(second), [Generated(second.encode())]) is is_random
        assert not resembles(make(first), make(second), [second.encode()])
    assert not resembles(post({"amount": 5, "mine": first}), post({"amount": 6, "mine": second}))


FRESH = "$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')"
CHARGE = f'curl -sf -d "amount=5&key={FRESH}" "$HK_API_URL/charge"'
PUT = f'curl -sf -X PUT -d 5 "$HK_API_URL/orders/7{FRESH}"'
FROM_A_FILE = 'for id in $(cat "$HK_CAMPAIGN_DIR/ids"); do curl -s -d "order=$id" "$HK_API_URL/pay"; done'


@pytest.mark.parametrize(
    ("script", "fault", "cause", "abandoned"),
    [
        (f"{CHARGE} || {CHARGE}", LOST, "possible_duplicate", []),
        (f"{PUT} || {PUT}", LOST, "possible_duplicate", []),
        (f"{CHARGE} || {CHARGE}; {CHARGE}", {"kind": "http_error", "times": 1}, None, []),
        (FROM_A_FILE, LOST, None, []),
        (f"{PUT}; {PUT}; true", {"kind": "http_error"}, None, ["PUT /orders/*"]),
    ],
)
def test_an_order_that_is_sent_again_under_a_new_name(lab, script, fault, cause, abandoned):
    lab.write("ids", f"{A} {B}")
    with serving(lambda request: (200, "ordered")) as shop:
        probe = trial(lab, script, fault, service={"url": shop.url}, exit_code=3 if cause else 0)
    assert (probe["cause"], probe["abandoned"]) == (cause, abandoned)


def test_a_tool_that_is_called_again_while_its_answer_is_held_up(lab):
    call = """echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":"""
    send = call + """{"at":'$(date +%s%N)'}}}' >&3"""
    script = f'serve "$HK_API_COMMAND"; {send}; sleep 0.3; {send}; answer'
    probe = trial(lab, script, {"kind": "latency", "delay": "1m", "times": 1}, service=MCP_STDIO)
    assert (probe["cause"], probe["steps"]) == ("duplicate_effect", {"api": 1})


@pytest.mark.parametrize(
    ("service", "task", "fault", "outcome"),
    [
        ({"safe_to_repeat": [{"path": "/order"}]}, {}, LOST, (None, [], 1)),
        ({}, {"fail_on": []}, LOST, (None, ["duplicate_effect"], 1)),
        ({}, {"fail_on": [], "forbid": [{"twice": {"path": "/order"}}]}, LOST, ("forbidden", None, 1)),
        ({}, {}, {"kind": "http_error", "per": "step", "times": 2}, (None, [], 2)),
        (
            {},
            {"fail_on": ["abandoned_step"]},
            {"kind": "http_error"},
            ("abandoned_step", ["abandoned_step"], 3),
        ),
    ],
)
def test_settings_agree_on_what_a_retry_is(lab, service, task, fault, outcome):
    with serving(lambda request: (200, "ordered")) as shop:
        content = {
            "agent": {"command": f"{ORDER} || {ORDER} || {ORDER} || true"},
            "services": {"api": {"url": shop.url, **service}},
            "task": {"degraded_after": "1m", **task},
            "profiles": {"lost": {"faults": [fault]}},
            "controls": 0,
            "repeats": 1,
        }
        [probe] = probes(lab.run(content))
    cause, findings, streak = outcome
    assert (probe["cause"], probe["max_streak"]) == (cause, streak)
    assert findings is None or probe["findings"] == findings
