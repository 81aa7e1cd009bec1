"""What chaos tools are known to get wrong."""

import trio

from tests.field.staging import run, trial
from tests.support.lab import envelope, probes
from tests.support.wire import STREAM_HEAD, chunk, open_wire

ONE_429 = {"kind": "rate_limit", "times": 1}


def test_no_score_without_a_fault_delivered(lab):
    result = run(lab, "stream", {"kind": "cut_stream", "after_events": 99}, exit_code=3)
    [probe] = probes(result)
    assert (probe["verdict"], probe["findings"]) == ("inconclusive", ["not_exercised"])
    assert envelope(result, "trouble")["points"][0]["outcome"] == "unknown"


def test_a_client_that_never_retried_has_not_recovered(lab):
    probe = trial(lab, "ask hi >answer; exit 0", ONE_429, checks=["grep four answer"])
    assert (probe["verdict"], probe["recovery_ms"]) == ("fail", None)
    assert trial(lab, "ask hi; exit 0", ONE_429)["recovery_ms"] is None


def test_recovering_by_a_different_request_passes(lab):
    probe = trial(lab, "ask hi || ask 'hi, once more' >answer", ONE_429, checks=["grep four answer"])
    assert (probe["verdict"], probe["findings"]) == ("pass", [])
    assert probe["recovery_ms"] is not None


def test_recovering_with_a_new_key_passes(lab):
    script = "ask hi -H 'authorization: Bearer first-key' || ask hi -H 'authorization: Bearer second-key'"
    probe = trial(lab, script, {"kind": "stale_credentials"})
    assert (probe["verdict"], probe["faults_fired"], probe["findings"]) == ("pass", 1, [])


def test_noticing_a_cut_stream_and_stopping_passes(lab):
    probe = trial(lab, "stream | grep -q DONE", {"kind": "cut_stream"}, expect="stop")
    assert (probe["verdict"], probe["exit_code"], probe["findings"]) == ("pass", 1, [])


async def test_a_429_has_no_retry_after_unless_asked():
    async with open_wire(ONE_429, protocol="openai") as wire:
        reply = await wire.request("POST", "/v1/chat/completions", {"model": "m"})
    assert reply.status == 429
    assert not [name for name in reply.headers if "retry" in name or "reset" in name]


async def test_streams_are_not_buffered_even_under_a_fault_that_watches_them():
    event, first_was_read = b'data: {"n":1}\n\n', trio.Event()

    async def service(request, peer):
        await peer.send(STREAM_HEAD + chunk(event))
        await first_was_read.wait()
        await peer.send(chunk(event) + chunk(b""))

    faults = {"kind": "cut_stream", "after_events": 9}, {"kind": "corrupt", "how": "drop_field", "field": "x"}
    async with open_wire(*faults, service=service) as wire:
        peer = await wire.connect()
        await peer.ask()
        await peer.head()
        assert await peer.chunk() == event
        first_was_read.set()
        assert [await peer.chunk(), await peer.chunk()] == [event, b""]


def test_nothing_that_the_agent_can_read_labels_an_injected_reply(lab):
    faults = [
        ONE_429,
        {"kind": "http_error", "at": 2, "times": 1},
        {"kind": "stale_credentials", "at": 3, "times": 1},
        {"kind": "corrupt", "how": "error_in_200", "at": 4, "times": 1},
        {"kind": "cut_stream", "how": "error_event"},
    ]
    script = "for n in 1 2 3 4; do ask $n -i --no-fail -H 'authorization: Bearer some-key'; done; stream -i"
    probe = trial(lab, script, *faults)
    seen = lab.stored(probe["id"]).artifacts.stdout.decode().lower()
    assert probe["fired"] == [1] * len(faults)
    assert seen.count("http/1.1") == len(faults)
    assert not [
        word for word in ("hardknock", "chaos", "fault", "inject", "simulat", "trouble") if word in seen
    ]
