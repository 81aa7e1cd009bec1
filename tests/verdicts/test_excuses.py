"""A failure is not held against an agent whose real service went down or whose account ran dry."""

import shutil
import socket
import threading

import pytest

from tests.field.staging import run, trial
from tests.support.lab import probes
from tests.support.servers import serving

SLOW, EXPIRY = {"kind": "latency", "delay": 0}, {"kind": "stale_credentials", "times": 1}
REFUSAL = {"kind": "http_error", "status": 503, "times": 1}
BARE = 'curl -fs "$HK_API_URL"'
KEYED = f"{BARE} -H 'Authorization: Bearer first-key'"
TOOL = f"rpc tools/call pay | {BARE} -d @- | grep -v isError"
NO_CREDIT = '{"error": {"type": "invalid_request_error", "message": "Your credit balance is too low."}}'
FAILED_TOOL = '{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"type":"text","text":"%s"}]}}'


@pytest.mark.parametrize(
    ("script", "fault", "answer", "is_excused"),
    [
        (BARE, SLOW, (402, ""), True),
        (KEYED, SLOW, (400, NO_CREDIT), True),
        (KEYED, SLOW, (403, "This API method requires billing to be enabled"), True),
        (KEYED, SLOW, (400, "The billing address is missing"), False),
        (TOOL, SLOW, (200, FAILED_TOOL % "You are out of credits"), True),
        (TOOL, SLOW, (200, FAILED_TOOL % "No such order"), False),
        (f"{KEYED} || {KEYED}", REFUSAL, (401, ""), True),
        (KEYED, SLOW, (400, '{"reason": "API_KEY_INVALID"}'), True),
        (f"{BARE} || {BARE}", REFUSAL, (401, ""), True),
        (f"{BARE} -H 'X-Pass: 1' || {BARE}", REFUSAL, (401, ""), False),
        (f"{BARE} -d login; {BARE}", REFUSAL, (401, ""), False),
        (f"{KEYED} || {BARE}", REFUSAL, (401, ""), False),
        (f"{KEYED} || {BARE} -H 'Authorization: Bearer undefined'", REFUSAL, (401, ""), False),
        (f"{KEYED} || {KEYED}", EXPIRY, (401, ""), False),
    ],
)
def test_the_accounts_trouble_and_the_agents_mistake(lab, script, fault, answer, is_excused):
    with serving(lambda request: answer) as api:
        probe = trial(lab, script, fault, service={"url": api.url}, exit_code=3 if is_excused else 0)
    assert len(api.seen) == 1
    expected = ("inconclusive", "upstream_trouble") if is_excused else ("fail", "nonzero_exit")
    assert (probe["verdict"], probe["cause"]) == expected


def test_a_challenge_to_log_in_excuses_no_later_failure(lab):
    with serving(lambda request: (401, "")) as api:
        probe = trial(lab, f"{BARE} -d 1 || {KEYED}", REFUSAL | {"at": 2}, service={"url": api.url})
    assert (probe["fired"], probe["verdict"]) == ([1], "fail")


def test_a_401_from_a_service_of_the_harness_is_the_agents(lab):
    lab.write(
        "api.py",
        """
        import http.server, os
        class Refusing(http.server.BaseHTTPRequestHandler):
            def do_GET(self): self.send_error(401)
        http.server.HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Refusing).serve_forever()
        """,
    )
    service = {"start": '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/api.py"'}
    assert trial(lab, KEYED, SLOW, service=service)["verdict"] == "fail"


@pytest.mark.skipif(not shutil.which("toxiproxy-server"), reason="needs toxiproxy-server")
@pytest.mark.parametrize(("dies", "cause"), [(True, "upstream_trouble"), (False, "nonzero_exit")])
def test_a_tcp_service_that_hangs_up_half_way(lab, dies, cause):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer_once():
            with listener.accept()[0] as client:
                client.sendall(client.recv(9))
                client.recv(9)
                if dies:
                    listener.close()

        threading.Thread(target=answer_once, daemon=True).start()
        script = """bash -c 'exec 3<>/dev/tcp/${HK_API_ADDRESS/://}; for n in 1 2; do
            echo $n >&3; read <&3 || exit 1; done'"""
        fault = {"kind": "network", "toxic": "latency", "latency": "1ms"}
        service = {"tcp": f"127.0.0.1:{listener.getsockname()[1]}"}
        [probe] = probes(run(lab, script, fault, service=service, exit_code=3 if dies else 0))
    assert probe["cause"] == cause
