import pytest

from hardknock_chaos.results import Axis

WITH_FAULTS = "agent: {command: x}\nservices: {api: {start: x}}\nprofiles: {p: {faults: [%s]}}"


def test_ladders_give_concrete_faults(load):
    faults = (
        "{kind: latency, delay: {sweep: [0, 1.5s]}, times: {sweep: [1, 2]}, jitter: 10ms},"
        "{kind: http_error, match: {path: /a}, status: {sweep: [500, 503]}}"
    )
    profile = load(WITH_FAULTS % faults).profiles["p"]
    assert list(profile.ladders) == ["0.delay", "0.times", "1.status"]
    assert profile.ladders["0.delay"].axis == Axis(
        kind="latency", key="delay", service="api", is_duration=True
    )
    slow, broken = profile.faults_at({"0.times": 2, "0.delay": 1500, "1.status": 503})
    assert (slow.service, slow.times, slow.delay, slow.jitter) == ("api", 2, 1.5, 0.01)
    assert (broken.status, broken.times) == (503, None)
    assert profile.fault_settings == [
        {"kind": "latency", "service": "api", "jitter": "10ms"},
        {"kind": "http_error", "service": "api", "match": {"path": "/a"}},
    ]


@pytest.mark.parametrize(
    ("key", "sweep", "levels"),
    [
        ("retry_after", "[0, 0.5ms, 1.1s, 2 min]", (0, 0.5, 1100, 120_000)),
        ("duration", "{from: 100ms, to: 10s, levels: 3, scale: log}", (100, 1000, 10_000)),
        ("after", "{from: 3s, to: 0, levels: 4}", (3000, 2000, 1000, 0)),
        ("times", "{from: 1, to: 16, levels: 5, scale: Log}", (1, 2, 4, 8, 16)),
        ("times", "[3]", (3,)),
        ("probability", "{from: 10%, to: 1, levels: 4}", (0.1, 0.4, 0.7, 1)),
        ("probability", "[1e-3, 7%, 33.3%]", (0.001, 0.07, 0.333)),
    ],
)
def test_levels(load, key, sweep, levels):
    profile = load(WITH_FAULTS % f"{{kind: rate_limit, {key}: {{sweep: {sweep}}}}}").profiles["p"]
    assert repr(profile.ladders[f"0.{key}"].levels) == repr(levels)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("times: {sweep: [1, 2, 2]}", "the level 2 occurs twice"),
        ("after: {sweep: [1s, 1000ms]}", "occurs twice"),
        ("times: {sweep: {from: 1, to: 2, levels: 5}}", "Ask for fewer levels"),
        ("times: {sweep: [1, 3, 2]}", "neither rise nor fall"),
        ("times: {sweep: [1, 2.5]}", "'times' takes a whole number, not '2.5'"),
        ("times: {sweep: [1, null]}", "not 'null'"),
        ("times: {sweep: [[1], 2]}", "not a list"),
        ("status: {sweep: [500, 600]}", "at most 599"),
        ("status: {sweep: []}", "no list of levels"),
        ("status: [500, 503]", "write {sweep: [...]}"),
        ("after: {sweep: [100, 1s]}", "has no unit"),
        ("after: {sweep: {from: 0, to: 1s, levels: 3, scale: log}}", "cannot reach 0"),
        ("after: {sweep: {from: 0, to: 1s}}", "'levels' is missing"),
        ("after: {sweep: {from: 0, to: 1s, levels: 99999}}", "at most 1000"),
        ("times: {swep: [1]}", "Did you mean 'sweep'?"),
        ("body: {sweep: [html, empty]}", "'body' takes"),
    ],
)
def test_bad_ladders(problems, keys, words):
    (problem,) = problems(WITH_FAULTS % f"{{kind: http_error, {keys}}}")
    assert words in str(problem)
