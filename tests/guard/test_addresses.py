"""The command's calls end up where they would without guard, and nowhere else."""

import socket

import pytest
import trustme

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.net import dialer
from hardknock_chaos.gateway.net.dialer import Address, proxy_for
from hardknock_chaos.guard.run import GuardedJob
from tests.guard.parts import campaign
from tests.support.servers import serving

SCRIPT = {"protocol": "openai", "script": [{"say": "hi"}]}
REAL = "https://user:hunter2@real.invalid/v1?key=hunter2"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def fine(request):
    return 200, "fine"


@pytest.mark.parametrize(
    ("service", "env", "variable", "named"),
    [
        (SCRIPT, {}, "OPENAI_BASE_URL", "`script` of the service 'api'"),
        ({"protocol": "anthropic", "start": "mock"}, {}, "ANTHROPIC_BASE_URL", "`start` of the service"),
        ({"protocol": "openai", "url": "https://real.invalid/test"}, {}, "OPENAI_API_BASE", "invalid/test"),
        ({"url": "http://other.invalid"}, {"API": "${HK_API_URL}/v1"}, "API", "http://other.invalid/v1"),
        ({"url": "http://other.invalid"}, {}, "HK_API_URL", "http://other.invalid"),
        ({"tcp": "db.invalid:5432"}, {"DB": "pg://${HK_API_ADDRESS}/a"}, "DB", "pg://db.invalid:5432/a"),
        ({"tcp": "db.invalid:5432"}, {"QUEUE": "test.invalid:99"}, "QUEUE", "test.invalid:99"),
    ],
)
def test_another_address_is_refused_naming_both(lab, monkeypatch, service, env, variable, named):
    monkeypatch.setenv(variable, REAL)
    with pytest.raises(UsageError) as refusal:
        GuardedJob.of(load_campaign(campaign(lab, {"api": service}, env=env)), None, None, None)
    said = str(refusal.value)
    assert f"{variable} is https://real.invalid/v1 " in said and named in said and "hunter2" not in said


@pytest.mark.slow
def test_a_script_answers_only_when_asked_for(lab):
    file = campaign(lab, {"llm": SCRIPT})
    ask = ["--", "sh", "-c", """curl -s --json '{"messages":[]}' $OPENAI_BASE_URL/chat/completions"""]
    refused = lab.cli("guard", file, *ask)
    assert (refused.returncode, refused.stdout) == (2, "") and "--scripted" in refused.stderr
    assert '"hi"' in lab.cli("guard", file, "--scripted", *ask, env={"OPENAI_BASE_URL": REAL}).stdout


def test_the_same_address_keeps_the_users_path_key_and_prompt(lab, guarded, monkeypatch):
    with serving(fine) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("127.0.0.1", "localhost"))
        monkeypatch.setenv("KEY", "mine")
        monkeypatch.setenv("HK_PROMPT", "today")
        services = {"llm": {"protocol": "openai", "url": server.url}}
        file = campaign(lab, services, env={"KEY": "dummy", "MODE": "plain"})
        script = "curl -s $OPENAI_BASE_URL/$KEY/$MODE/$HK_PROMPT; [ $OPENAI_BASE_URL = $HK_LLM_URL ]"
        _, told = guarded(file, script)
    assert [each.path for each in server.seen] == ["/mine/plain/today"] and "your own KEY" in told


def test_a_service_that_is_down_gives_no_reply(lab, guarded):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        file = campaign(lab, {"api": {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}})
        out, told = guarded(file, "! curl -s $HK_API_URL/")
    assert out == "" and "connection refused" in told


def test_the_users_proxy_gets_only_what_it_would_get_alone(lab, guarded, monkeypatch):
    authority = trustme.CA()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(lab.write("ca.pem", authority.cert_pem.bytes().decode())))
    monkeypatch.setattr(dialer, "_tls_context", dialer._tls_context.__wrapped__)
    with serving(fine) as proxy, serving(fine, authority) as private:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:pw@"))
        monkeypatch.setenv("NO_PROXY", "localhost")
        file = campaign(lab, {"llm": {"url": private.url}, "wiki": {"url": "http://wiki.invalid"}})
        out, _ = guarded(file, "curl -s -d key $HK_LLM_URL/; curl -s $HK_WIKI_URL/a; echo $no_proxy")
    assert out == "finefinelocalhost,127.0.0.1\n"
    assert [each.body for each in private.seen] == [b"key"]
    [asked] = proxy.seen
    assert (asked.path, asked.headers["proxy-authorization"]) == ("http://wiki.invalid/a", "Basic bWU6cHc=")


def test_a_trial_sends_nothing_to_a_passed_proxy(lab, monkeypatch):
    with serving(fine) as proxy, serving(fine) as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        ask = {"command": "curl -s $HK_API_URL/ > answer", "pass_env": ["http_proxy"]}
        services = {"api": {"url": server.url, "reset": "curl -s $HK_API_URL/reset"}}
        lab.run({"agent": ask, "services": services, "task": {"checks": ["test -s answer"]}, "controls": 1})
    assert proxy.seen == [] and {each.path for each in server.seen} == {"/", "/reset"}


@pytest.mark.parametrize(
    ("url", "exempt", "is_proxied"),
    [
        ("https://a.invalid", "b.invalid", True),
        ("https://a.invalid:8443", "a.invalid:8443", False),
        ("https://192.0.2.7", "b.invalid, 192.0.2.0/24", False),
    ],
)
def test_the_proxy_is_chosen_as_clients_choose_it(monkeypatch, url, exempt, is_proxied):
    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert proxy_for(Address.of(url)) == ("http://proxy.invalid:3128" if is_proxied else None)


@pytest.mark.parametrize(
    "client",
    [
        'for url in $URLS; do curl -s -b jar -c jar -H "origin: ${url%/*}" $url; done',
        """$HK_PYTHON -c 'import os, urllib.request as r
jar = r.build_opener(r.HTTPCookieProcessor())
for url in os.environ["URLS"].split():
    jar.open(r.Request(url, headers={"origin": url.rpartition("/")[0]}))'""",
    ],
    ids=["curl", "urllib"],
)
def test_each_host_gets_its_own_cookies_and_origin(lab, guarded, monkeypatch, client):
    def site(request):
        host = request.headers["host"]
        cookie = {"set-cookie": f"id={host}; Domain={host}; Path=/"}
        return 200, "", cookie if request.path.endswith("/login") else {}

    with serving(site) as both, serving(lambda _: (200, "", {"set-cookie": "s=1; Secure"})) as local:
        monkeypatch.setenv("http_proxy", both.url)
        urls = {"a": "http://a.invalid", "b": "http://b.invalid", "c": local.url}
        visits = "$HK_A_URL/login $HK_B_URL/login $HK_A_URL/x $HK_C_URL/x $HK_C_URL/x $HK_B_URL/x"
        file = campaign(lab, {name: {"url": url} for name, url in urls.items()})
        guarded(file, f'export URLS="{visits}"; {client}')
    assert [each.headers["cookie"] for each in both.seen] == [None, None, "id=a.invalid", "id=b.invalid"]
    assert [each.headers["cookie"] for each in local.seen] == [None, "s=1"]
    assert both.seen[0].headers["origin"] == "http://a.invalid"


def test_a_socks_proxy_is_refused_and_not_gone_around(lab, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    with pytest.raises(UsageError, match="only an HTTP proxy"):
        GuardedJob.of(load_campaign(campaign(lab, {"api": {"url": "https://a.invalid"}})), None, None, None)
