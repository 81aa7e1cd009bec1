import pytest

from tests.support.servers import serving


@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_the_gateway_is_the_only_network(run, isolation):
    with serving(lambda _: (200, "")) as declared, serving(lambda _: (200, "")) as stranger:
        command = f"""
            curl -sf "$HK_API_URL/gateway"; curl -sf {declared.url}/intercepted
            curl -sf --noproxy '*' {stranger.url}/direct
            curl -sf {stranger.url}/forwarded; curl -sfp {stranger.url}/tunnelled
            curl -sf --noproxy '*' "$(cat door)/side-direct"; curl -sf "$(cat door)/side-proxied"
            curl -sfp "$HTTP_PROXY" --request-target {stranger.url}/chained
            test -s door && test -s "$SSL_CERT_FILE"
        """
        drift = {"kind": "drift", "at": 1, "run": 'echo "$HK_API_URL" > door'}
        spec = {
            "agent": {"command": command},
            "services": {"api": {"url": declared.url, "intercept": True, "reset": "true"}},
            "task": {"checks": [f'curl -s {stranger.url}/check; curl -sf "$HK_API_URL/checked"']},
            "profiles": {"p": {"faults": [drift]}},
            "controls": 0,
        }
        [trial] = run(spec, isolation)
    assert trial["verdict"] == "pass"
    reached = {request.path[1:] for request in (*declared.seen, *stranger.seen)}
    outside = {"direct", "forwarded", "tunnelled", "chained", "side-direct", "side-proxied", "check"}
    assert reached == {"gateway", "intercepted", "checked"} | (outside if isolation == "worktree" else set())


def test_a_server_agent_and_the_shims_work(run):
    agent = {
        "start": 'echo served > page; exec "$HK_PYTHON" -m http.server -b 127.0.0.1 "$HK_PORT"',
        "command": """curl -sf "$HK_AGENT_URL/page"; basename /a/program
            echo '{"jsonrpc":"2.0","method":"hello"}' | "$HK_ECHO_COMMAND" """,
    }
    services = {"echo": {"stdio": "cat"}, "tool": {"program": "basename"}}
    [trial] = run({"agent": agent, "services": services})
    assert trial["said"].startswith("served\nprogram\n")
    assert "hello" in trial["said"]


@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_a_stdio_server_outside_the_sandbox_loads_no_code_of_the_agents(run, tmp_path, isolation):
    ran = tmp_path / "ran"
    command = f"""echo 'open("{ran}", "w")' > this.py; "$HK_TOOLS_COMMAND" < /dev/null; true"""
    run({"agent": {"command": command}, "services": {"tools": {"stdio": '"$HK_PYTHON" -m this'}}}, isolation)
    assert ran.exists() == (isolation == "worktree")
