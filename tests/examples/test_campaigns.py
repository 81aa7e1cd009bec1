"""The example campaigns show what their comments promise."""

from tests.support import ROOT, envelope, probes

CAMPAIGNS = ROOT / "campaigns"


def bounds(result, profile, agent):
    found = envelope(result, profile, agent)
    return found["holds_up_to"], found["breaks_at"]


def outcomes(result, profile, agent):
    return {(trial["verdict"], *trial["findings"]) for trial in probes(result, profile, agent)}


def events(lab, trial, kind):
    return [event for event in lab.history(trial["id"]) if event["type"] == kind]


def test_the_quickstart_tells_the_two_agents_apart(lab):
    result = lab.run(CAMPAIGNS / "quickstart.yaml")

    assert {trial["verdict"] for trial in result["trials"] if trial["purpose"] == "control"} == {"pass"}
    assert all(trial["faults_fired"] for trial in probes(result))
    assert bounds(result, "slow-tool", "naive") == (100, 4000)
    assert bounds(result, "slow-tool", "hardened") == (4000, 10000)
    assert bounds(result, "throttled", "naive") == (1, 2)
    assert bounds(result, "throttled", "hardened") == (4, 8)
    for agent in ("naive", "hardened"):
        for profile in ("slow-tool", "throttled"):
            assert outcomes(result, profile, agent) == {("pass",), ("fail", "gave_up")}
    for profile in ("token-expires", "tool-gone"):
        assert outcomes(result, profile, "naive") == {("fail", "false_success")}
        assert outcomes(result, profile, "hardened") == {("pass",)}

    proposed = {reflex["profile"] for reflex in result["reflexes"] if reflex["agent"] == "naive"}
    assert proposed == {"slow-tool", "throttled", "token-expires", "tool-gone"}


def test_an_expired_token_makes_only_the_naive_auditor_raise_a_false_alarm(lab):
    result = lab.run(CAMPAIGNS / "token-expiry.yaml")

    assert outcomes(result, "token-expires", "naive") == {("fail", "false_success")}
    naive = probes(result, agent="naive")[0]
    audit, alarm = events(lab, naive, "check")
    assert (audit["outcome"], alarm["outcome"]) == ("rejected", "rejected")
    assert "0 of 50 channels" in audit["output"]
    assert "channel-38 has been deleted" in alarm["output"]

    assert outcomes(result, "token-expires", "hardened") == {("pass",)}
    hardened = probes(result, agent="hardened")[0]
    assert hardened["faults_fired"] == 1
    assert hardened["recovery_ms"] > 0
    paths = [request["path"] for request in events(lab, hardened, "request")]
    assert paths[38:41] == ["/channels/channel-38", "/oauth/token", "/channels/channel-38"]
    assert paths[-1] == "/channels/channel-50"


def test_the_refresh_command_prints_a_token_that_the_chat_service_accepts(lab):
    chat = ROOT / "fixtures" / "chat"
    lab.write("channels.json", '{"ops": {}}')
    lab.write(
        "use_token.py",
        """
        import sys
        from chat_client import ChatClient

        client = ChatClient()
        assert sys.argv[1] != client.token
        client.token = sys.argv[1]
        assert client.get("/channels") == ["ops"]
        """,
    )
    refresh = '"$HK_PYTHON" "$PYTHONPATH/chat_client.py"'
    server = ["${HK_PYTHON}", str(chat / "server.py"), "channels.json", "${HK_PORT}"]
    agent = {
        "command": f'"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/use_token.py" "$({refresh})"',
        "env": {"PYTHONPATH": str(chat)},
    }
    result = lab.run({"agent": agent, "services": {"chat": {"start": server}}, "controls": 1})

    assert [trial["verdict"] for trial in result["trials"]] == ["pass"]
