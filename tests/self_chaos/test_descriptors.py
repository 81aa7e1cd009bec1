"""Too few file descriptors, and standard streams that are closed or take nothing."""

import pytest

from hardknock_chaos.evidence.store import read_evidence
from tests.scheduler.parts import campaign, verdicts
from tests.self_chaos.parts import assert_refused, result_of, run, shell

slow = pytest.mark.slow


@pytest.mark.parametrize("limit", [*(pytest.param(each, marks=slow) for each in (6, 12, 24, 32)), 64])
def test_too_few_are_refused(lab, limit):
    lab.campaign(campaign(controls=4))
    done = run(lab, "--jobs", "4", prefix=shell(f'ulimit -n {limit}; exec "$@"'))
    assert_refused(done, "open files", "ulimit -n")


@slow
def test_the_fewest_that_are_accepted_are_enough(lab):
    lab.campaign(campaign(controls=12))
    done = run(lab, "--jobs", "4", prefix=shell('ulimit -n 112; exec "$@"'))
    assert verdicts(result_of(done)) == ["pass"] * 12


@pytest.mark.parametrize(
    ("redirection", "exit_code"),
    [
        ("<&- >&- 2>&-", 0),
        pytest.param("2>/dev/full", 0, marks=slow),
        pytest.param(">/dev/full", 4, marks=slow),
    ],
)
def test_the_run_is_kept_whatever_becomes_of_its_output(lab, redirection, exit_code):
    lab.campaign(campaign())
    done = run(lab, "--out", "out", prefix=shell(f'exec "$@" {redirection}'))
    assert done.returncode == exit_code
    assert ("cannot write to standard output" in done.stderr) == bool(exit_code)
    stored = read_evidence(lambda evidence: evidence.load_run("last"))
    assert [trial.verdict for trial in stored.trials] == ["pass"] and (
        lab.folder / "out/report.html"
    ).exists()
