"""Clients that ignore proxy variables, the discovery of addresses, and the seal. Every server counts."""

import contextlib
import json
import select
import shutil
import socket
import socketserver
import sys
import threading
from dataclasses import replace

import pytest
import trustme

from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.net.dialer import _tls_context
from hardknock_chaos.history import Noted
from hardknock_chaos.processes import connect_attempt
from hardknock_chaos.scheduler import executor
from hardknock_chaos.trial.services import network
from tests.support import probes
from tests.support.servers import serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
CURL = "curl -fsS --noproxy '*'"


def hello(request):
    return 200, "hello"


def node_fetch(url):
    return f"""node -e 'fetch("{url}").then(reply => process.exit(reply.ok ? 0 : 1))'"""


@pytest.fixture
def authority(lab, monkeypatch):
    (made := trustme.CA()).cert_pem.write_to_path(lab.folder / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(lab.folder / "ca.pem"))
    _tls_context.cache_clear()
    yield made
    _tls_context.cache_clear()


@contextlib.contextmanager
def greeting_server():
    """It speaks first, as MySQL does, and then keeps one line."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"ready\n")
            server.lines.append(self.rfile.readline())
            self.wfile.write(b"done\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        server.lines, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def campaign(command, services, **more):
    return {"agent": {"command": command}, "services": services, "controls": 1, "repeats": 1, **more}


def fault(**settings):
    return {"trouble": {"faults": [settings]}}


def noted(lab, trial, code):
    return [each["address"] for each in lab.history(trial["id"]) if each.get("code") == code]


@needs_node
@pytest.mark.slow
@pytest.mark.parametrize("lends_sockets", [True, False])
def test_a_client_that_ignores_the_proxy_meets_faults(lab, authority, monkeypatch, lends_sockets):
    if not lends_sockets:
        monkeypatch.setattr(connect_attempt, "_PIDFD_GETFD", -1)
    with serving(hello, authority) as api:
        services = {"api": {"url": api.url, "intercept": True}}
        command = f"{node_fetch(api.url)} && {CURL} -6 {api.url}" if socket.has_ipv6 else node_fetch(api.url)
        result = lab.run(campaign(command, services, profiles=fault(kind="rate_limit")))

    assert [(each["verdict"], each["faults_fired"]) for each in result["trials"]] == [
        ("pass", 0),
        ("fail", 1),
    ]
    assert len(api.seen) == result["trials"][0]["steps"]["api"] == 1 + socket.has_ipv6


@pytest.mark.slow
def test_an_intercepted_address_is_really_refused(lab):
    with serving(hello) as api:
        services = {"api": {"url": api.url, "intercept": True}}
        result = lab.run(campaign(f"env -i {CURL} {api.url}", services, profiles=fault(kind="unreachable")))

    assert [each["exit_code"] for each in result["trials"]] == [0, 7]
    assert len(api.seen) == 1


def test_intercept_works_by_the_proxy_where_nothing_can_be_watched(lab, monkeypatch):
    async def why():
        return "it takes Linux"

    monkeypatch.setattr(network, "why_unavailable", why)
    with serving(hello) as api:
        services = {"api": {"url": api.url, "intercept": True}}
        [trial] = lab.run(campaign(f"curl -fsS {api.url}", services))["trials"]
        assert (trial["verdict"], trial["steps"]) == ("pass", {"api": 1})
        services["api"] |= {"replay": "all", "cassette": "tape.json"}
        lab.run(campaign(f"curl -fsS {api.url}", services))
        services["api"]["replay"] = "strict"
        with pytest.raises(UsageError, match="cannot seal"):
            lab.run(campaign(f"curl -fsS {api.url}", services))


@pytest.fixture
def discover(lab, monkeypatch):
    """Runs one control with the hook, and returns its outcome and the URL of each service found."""

    def run(command):
        outcomes, found, run_trial = [], {}, executor.run_trial

        async def with_the_hook(spec, resources, *rest):
            def declare(address):
                found[name := f"found{len(found)}"] = address.url
                return name, Service(url=address.url, intercept=True, replay="all")

            outcomes.append(await run_trial(spec, replace(resources, discover=declare), *rest))
            return replace(outcomes[0], artifacts=replace(outcomes[0].artifacts, recordings={}))

        monkeypatch.setattr(executor, "run_trial", with_the_hook)
        lab.run(campaign(command, {}))
        return outcomes[0], found

    return run


def unreached(outcome):
    return {
        each.address: each.text for each in outcome.artifacts.history.of(Noted) if each.code == "unreached"
    }


@needs_node
@pytest.mark.slow
def test_addresses_are_discovered_and_recorded_whatever_the_client(discover, authority):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serving(hello, each)) for each in (authority, None, authority, None)]
        a, b, c, d = (each.url for each in servers)
        by_proxy = "curl -fsS --noproxy ''"
        outcome, found = discover(f"{node_fetch(a)} && env -i {CURL} {b} {b}/2 && {by_proxy} {c} {d}")

    assert list(found.values()) == [a, b, c, d]
    assert list(outcome.trial.steps.values()) == [len(each.seen) for each in servers] == [1, 2, 1, 1]
    assert list(outcome.artifacts.recordings) == list(found)
    assert unreached(outcome) == {}


@pytest.mark.slow
def test_what_cannot_be_recorded_is_passed_on_and_named(lab, discover, authority):
    with (
        greeting_server() as database,
        serving(hello, trustme.CA()) as private,
        serving(hello, authority) as secure,
        serving(hello) as sockets,
        socket.socket() as closed,
    ):
        closed.bind(("127.0.0.1", 0))
        script = f"""
            import socket, subprocess
            with socket.create_connection(("127.0.0.1", {database.port})).makefile("rwb", 0) as file:
                assert file.readline() == b"ready\\n"
                file.write(b"refund\\n")
                assert file.readline() == b"done\\n"
            assert socket.socket().connect_ex({closed.getsockname()}) == 111
            with socket.socket() as own:
                own.bind(("127.0.0.1", 0))
                assert socket.socket().connect_ex(own.getsockname()) == 111
                own.listen()
                assert socket.create_connection(own.getsockname()).getpeername() == own.getsockname()
        """
        outcome, found = discover(
            f"{sys.executable} {lab.write('agent.py', script)} && {CURL} -k {private.url}"
            f" && env -i {CURL} --cacert {lab.folder}/ca.pem {secure.url}"
            f" && {CURL} -H 'Upgrade: websocket' -H 'Sec-WebSocket-Key: a' {sockets.url}"
        )
        expected = {
            f"127.0.0.1:{database.port}": "HTTP",
            private.url.partition("//")[2]: "certificate is not trusted",
            secure.url.partition("//")[2]: "without the variables",
            sockets.url.partition("//")[2]: "WebSocket",
            f"127.0.0.1:{closed.getsockname()[1]}": "never answered",
        }

    assert (outcome.trial.verdict, found, database.lines) == ("pass", {}, [b"refund\n"])
    assert unreached(outcome).keys() == expected.keys()
    assert all(words in unreached(outcome)[address] for address, words in expected.items())


@pytest.mark.slow
def test_a_client_that_refuses_the_ca_gets_through_at_its_next_try(lab, discover, authority):
    with serving(hello, authority) as api:
        pinned = f"{CURL} --cacert {lab.folder}/ca.pem --capath /nonexistent {api.url}"
        outcome, found = discover(f"! {pinned} && {pinned}")

    assert (found, len(api.seen)) == ({}, 1)
    assert "does not trust" in unreached(outcome)[api.url.partition("//")[2]]


@pytest.fixture
def strict(lab):
    """A strict service whose server is gone, with a cassette of one GET."""
    with serving(hello) as api:
        service = {"url": api.url, "intercept": True, "replay": "all", "cassette": "tape.json"}
        lab.run(campaign(f"{CURL} {api.url}", {"api": service}))
    return {"api": service | {"replay": "strict"}}


PING = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
ESCAPES = """
    import ctypes, os, socket, sys
    tcp, udp, path = int(sys.argv[1]), ("127.0.0.1", int(sys.argv[2])), sys.argv[3]
    def is_refused(act, *arguments):
        try:
            act(*arguments)
        except OSError:
            return True
    def datagrams():
        return socket.socket(type=socket.SOCK_DGRAM)
    assert is_refused(socket.socket().connect, ("127.0.0.1", tcp))
    assert is_refused(socket.socket().connect, ("0.0.0.0", tcp))
    assert is_refused(socket.socket().sendto, b"refund\\n", socket.MSG_FASTOPEN, ("127.0.0.1", tcp))
    assert is_refused(socket.socket(socket.AF_UNIX).connect, path)
    assert is_refused(datagrams().sendto, b"refund", udp)
    assert is_refused(datagrams().sendmsg, [b"refund"], [], 0, udp)
    (connected := datagrams()).connect(udp)
    connected.send(b"refund")
    assert ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) < 0
    for address in (("127.0.0.1", 0), "own", "\\0own%d" % tcp):
        family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        own = socket.socket(family)
        own.bind(address)
        own.listen()
        (client := socket.socket(family)).connect(own.getsockname())
        client.sendmsg([b"hello"])
        assert own.accept()[0].recv(5) == b"hello"
    os.remove("own")
"""


@pytest.mark.slow
def test_nothing_leaves_a_sealed_trial(lab, strict):
    with (
        greeting_server() as database,
        serving(hello) as shop,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        contextlib.chdir(lab.folder),
        socket.create_server("unix", family=socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        (link := lab.folder.parent / "u").symlink_to(lab.folder / "unix")
        escapes = f"{lab.write('escapes.py', ESCAPES)} {database.port} {udp.getsockname()[1]} {link}"
        server = lab.write("server.sh", f"{CURL} {shop.url}; touch {lab.folder}/tried; cat >/dev/null\n")
        command = (
            f"{sys.executable} {escapes} && ! curl -fsS --noproxy '' {shop.url}"
            f" && ! curl -fsSp --noproxy '' {shop.url} && {CURL} {strict['api']['url']}"
            f""" && (echo '{PING}'; until [ -e {lab.folder}/tried ]; do sleep 0.05; done)"""
            ' | "$HK_TOOLS_COMMAND"'
        )
        [trial] = lab.run(campaign(command, strict | {"tools": {"stdio": f"sh {server}"}}))["trials"]
        link.unlink()
        assert (database.lines, shop.seen, select.select([udp, unix], [], [], 0)[0]) == ([], [], [])
        refused = {f"127.0.0.1:{database.port}", f"127.0.0.1:{udp.getsockname()[1]}", str(link)}

    assert trial["verdict"] == "pass"
    assert set(noted(lab, trial, "sealed")) >= refused | {shop.url.partition("//")[2]}


@pytest.mark.slow
def test_only_a_refusal_that_the_controls_did_not_meet_excuses_a_failure(lab, strict):
    api, profiles = strict["api"]["url"], fault(kind="rate_limit", service="api")
    with serving(hello) as other:
        telemetry = lab.run(campaign(f"{CURL} {other.url}; {CURL} {api}", strict, profiles=profiles))
        fallback = campaign(f"{CURL} {api} || {CURL} {other.url}", strict, profiles=profiles)
        fallback = lab.run(fallback, exit_code=3)
        needed = lab.cli(
            "run", lab.campaign(campaign(f"{CURL} {api} && {CURL} {other.url}", strict)), "--json"
        )

    address = other.url.partition("//")[2]
    assert other.seen == []
    assert [each["verdict"] for each in telemetry["trials"]] == ["pass", "fail"]
    assert {(each["verdict"], each["cause"]) for each in probes(fallback)} == {("inconclusive", "sealed")}
    assert address in probes(fallback)[0]["reason"]
    control = json.loads(needed.stdout)["trials"][0]
    assert control["verdict"] == "fail"
    assert f"refused {address}" in control["reason"]


@needs_node
@pytest.mark.slow
def test_a_replay_needs_no_dns_and_skips_time(lab, strict):
    services = {"api": strict["api"] | {"url": "https://shop.example"}}
    fetch = node_fetch("https://shop.example/")
    command = f"{CURL} https://other.example; {CURL} https://shop.example || (sleep 300; {fetch})"
    profiles = fault(kind="rate_limit", times=1)
    result = lab.run(campaign(command, services, clock="skip", profiles=profiles), offline=True)

    assert [each["verdict"] for each in result["trials"]] == ["pass", "degraded"]
    assert probes(result)[0]["skipped_ms"] > 290_000
    assert noted(lab, result["trials"][0], "sealed") == ["other.example:443"]
