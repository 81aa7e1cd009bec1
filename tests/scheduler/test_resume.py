"""`run --resume` loses no finished trial, repeats none, and never mixes two experiments."""

import os
import resource
import signal

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.running.liveness import Liveness
from hardknock_chaos.evidence.store import read_evidence
from hardknock_chaos.progress import Silence
from hardknock_chaos.studies.search.search import Search
from tests.scheduler.parts import ASK, REFUSAL, SLIGHT, campaign, wait_until

EASY = {"target": 0.5, "confidence": 0.8, "seed": 1, "limits": {"concurrency": 1}}
SERVE = 'exec "$HK_PYTHON" -m http.server -b 127.0.0.1 "$HK_PORT"'
LADDER = SLIGHT | {"delay": {"search": ["1ms", "2ms"]}}


class Watcher(Silence):
    """It presses Ctrl-C as the trial of this number starts."""

    def __init__(self, stop_at=None):
        self.started, self.notes, self._stop_at = [], [], stop_at

    def trial_started(self, trial_id, label):
        self.started.append(trial_id)
        if len(self.started) == self._stop_at:
            signal.raise_signal(signal.SIGINT)

    def note(self, text):
        self.notes.append(text)


def run(lab, content, watcher=None, **options):
    return run_campaign(lab.campaign(content), out=lab.folder / "out", progress=watcher, **options)


def stored():
    return read_evidence(lambda evidence: evidence.load_run("last"))


def finished(result):
    return [
        (each.purpose, each.profile, each.levels, each.repeat, each.treatment, each.verdict)
        for each in result.trials
        if not each.cancelled
    ]


@pytest.mark.parametrize(
    ("keys", "stop_at"),
    [
        ({"profiles": {"p": {"faults": [SLIGHT]}}, "repeats": 3}, 3),
        ({"profiles": {"p": {"faults": [SLIGHT, SLIGHT | {"delay": "2ms"}], "combine": True}}}, 4),
        pytest.param(
            {"profiles": {"p": {"faults": [REFUSAL | {"times": 1}]}}, "verify_reflexes": True},
            6,
            marks=pytest.mark.slow,
        ),
    ],
    ids=["sweep", "combine", "pairs"],
)
def test_an_interrupted_run_goes_on_where_it_was(lab, keys, stop_at):
    content = campaign(**EASY) | keys
    first = run(lab, content, Watcher(stop_at))
    assert first.exit_code == 130 and "--resume" in first.caveats[0].fix
    result = run(lab, content, watcher := Watcher(), resume=True)
    assert (result.run, result.status) == (first.run, "complete")
    assert [each.id for each in result.trials] == [each.id for each in first.trials] + watcher.started
    requests = [
        repr((each.comparison, each.faults, each.repeat, each.treatment, each.purpose))
        for each in result.trials
        if not each.cancelled
    ]
    assert len(set(requests)) == len(requests)
    if "verify_reflexes" in keys:
        pairs = [pair.treated for record in result.reflexes[0].comparisons for pair in record.pairs]
        assert len(set(pairs)) == len(pairs) and pairs[0] in {each.id for each in first.trials}


@pytest.mark.parametrize("profile", [{"faults": [LADDER]}, {"faults": [SLIGHT], "require": "all"}])
def test_a_sequential_test_keeps_its_evidence_when_a_limit_is_raised(lab, profile):
    content = campaign(**EASY, workspace=".") | {"profiles": {"p": profile}}
    whole = run(lab, content)
    first = run(lab, content | {"limits": {"trials": 3, "concurrency": 1}}, watcher := Watcher(), resume=True)
    assert len(first.trials) <= 3 and "no unfinished run" in watcher.notes[0]
    result = run(lab, content, resume=True)
    assert (result.run, result.exit_code) == (first.run, 0)
    assert result.trials[: len(first.trials)] == first.trials
    assert result.envelopes[0].holds_up_to == whole.envelopes[0].holds_up_to
    assert sum(each.successes for each in result.envelopes[0].points) == len(result.trials) - 1


def test_a_trial_that_died_with_its_run_counts_against_a_search(lab, monkeypatch):
    hang = 'cd "$HK_CAMPAIGN_DIR"; mkdir 1 || mkdir 2 || { mkdir stuck && sleep 600; }; '
    content = campaign(hang + ASK, profiles={"p": LADDER}, **EASY)
    process = lab.popen("run", lab.campaign(content), "--out", "out", start_new_session=True)
    wait_until((lab.folder / "stuck").exists)
    alive = stored()
    assert run(lab, campaign(), resume=True).run != alive.run
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    recalled, recall = [], Search.recall
    monkeypatch.setattr(Search, "recall", lambda *args: (recalled.append(args[2]), recall(*args)))
    result = run(lab, content, resume=True)
    assert (result.run, result.status) == (alive.run, "complete")
    assert recalled == ["success", "cancelled"] and result.envelopes[0].certified
    assert [each.launch for each in result.trials if each.cancelled] == [3]


def test_a_change_is_refused_by_name_and_the_run_is_left_alone(lab):
    lab.write("work/a.txt", "1")
    content = campaign(profiles={"p": SLIGHT, "q": SLIGHT}, workspace="work", **EASY)
    run(lab, content, Watcher(2))
    before = stored()
    lab.write("work/a.txt", "2")
    with pytest.raises(UsageError) as refusal:
        run(lab, content | {"target": 0.6}, resume=True, seed=2, only=["p"])
    assert all(name in refusal.value.cause for name in ("files (a.txt)", "target", "seed", "profiles.q"))
    assert stored() == before


def test_bytecode_that_a_service_left_is_no_change(lab):
    lab.write("work/a.py", "")
    content = campaign(profiles={"p": SLIGHT}, workspace="work", **EASY)
    first = run(lab, content, Watcher(2))
    lab.write("work/__pycache__/a.pyc", "compiled")
    result = run(lab, content, resume=True)
    assert (result.run, result.pins["tree"], result.exit_code) == (first.run, first.pins["tree"], 0)


def test_the_runs_own_cassette_is_no_change(lab):
    services = {"api": {"start": SERVE, "replay": "all", "cassette": "tape.json"}}
    content = campaign(
        'curl -fsS "$HK_API_URL/"',
        profiles={"p": SLIGHT | {"service": "api"}},
        workspace=".",
        services=services,
        **EASY,
    )
    first = run(lab, content, Watcher(2))
    result = run(lab, content, resume=True)
    assert (result.run, result.exit_code) == (first.run, 0) and (lab.folder / "tape.json").exists()
    assert [each.purpose for each in result.trials if not each.cancelled] == ["control", "probe"]


@pytest.mark.slow
def test_a_gate_is_resumed_only_by_a_gate(lab):
    content = campaign(profiles={"p": SLIGHT}, **EASY)
    assert lab.cli("baseline", lab.campaign(content), "--file", "b.json").returncode == 0
    first = run(lab, content, Watcher(2), baseline=lab.folder / "b.json")
    assert run(lab, content, resume=True).run != first.run
    result = run(lab, content, resume=True, baseline=lab.folder / "b.json")
    assert (result.run, result.exit_code) == (first.run, 0)
    assert len(finished(result)) == sum(each.trials for each in result.gate.conditions)


@pytest.mark.slow
def test_a_run_that_cannot_write_its_evidence_can_be_resumed(lab):
    content = campaign("head -c 40000 /dev/urandom", controls=12, **EASY)

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    process = lab.popen("run", lab.campaign(content), preexec_fn=little_room)
    _, stderr = process.communicate()
    assert process.returncode == 4 and "free space" in stderr and "--resume" in stderr
    before = stored()
    result = run(lab, content, resume=True)
    assert result.run == before.run and len(finished(result)) == 12
    assert before.trials and result.trials[: len(before.trials)] == before.trials


def test_only_one_resumer_gets_a_run(tmp_path):
    one, other = Liveness(tmp_path), Liveness(tmp_path)
    assert one.claim("r") and not other.claim("r")
    one.release_all()
    assert other.claim("r")
    other.release_all()
