"""`task_set: {pytest: ...}` with the real pytest."""

import sys

import pytest

from hardknock_chaos.errors import CampaignError
from tests.suites.scripts import files_in, graded, load, written
from tests.support import ROOT, envelope, probes

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("installed")]

SUITE = """
    import os, pathlib, sys, pytest

    KEY, URL = os.environ.get("OPENAI_API_KEY"), os.environ.get("OPENAI_BASE_URL")
    assert "HK_SUITE_LISTING" not in os.environ or (KEY, URL) == ("no-key", "http://127.0.0.1:0/v1")

    class TestOdd:
        @pytest.mark.asyncio
        @pytest.mark.parametrize("text", ["a::b [c] $(touch x) ${HOME}", "a"])
        async def test_id(self, text):
            assert text != "a", "wrong text"

    @pytest.mark.flaky(reruns=3)
    def test_second_try():
        is_second = pathlib.Path("tried").exists()
        pathlib.Path("tried").touch()
        assert is_second

    def test_raises(): {}["order"]
    def test_exits(): sys.exit(0)
    def test_skips(): pytest.skip("throttled")
    def test_ends_the_session(): pytest.exit("enough", returncode=0)

    @pytest.mark.xfail
    def test_xfails(): assert False

    @pytest.fixture
    def audit():
        yield
        assert False, "refunded twice"

    def test_teardown(audit): pass
"""


def test_each_test_is_run_once_and_alone_and_only_a_real_pass_is_accepted(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a real key")
    options = "-n 2 -x --lf --reruns 2 --cov --cov-report html --cov-fail-under 100 --junitxml out.xml"
    lab.write("tests/pytest.ini", f"[pytest]\naddopts = {options}\nlog_file = run.log\n")
    lab.write("tests/test_a.py", SUITE)
    lab.write(".coverage", "the user's")
    written(lab, {"pytest": "tests"})
    before = files_in(lab.folder)
    campaign = load(lab, {"pytest": "tests"})
    assert files_in(lab.folder) == before

    found = {id.removeprefix("tests/test_a.py::"): graded(lab, campaign, id) for id in campaign.task_set.ids}
    assert found == {
        "TestOdd::test_id[a::b [c] $(touch x) ${HOME}]": (0, 0, ""),
        "TestOdd::test_id[a]": (0, 1, "wrong text assert 'a' != 'a'"),
        "test_second_try": (0, 1, "assert False"),
        "test_raises": (1, 1, "KeyError: 'order'"),
        "test_exits": (1, 1, "SystemExit(0)"),
        "test_skips": (0, 1, "The test was skipped, which is no pass: throttled"),
        "test_ends_the_session": (0, 126, "pytest did not collect this test, or did not run it to its end."),
        "test_xfails": (0, 1, "The test failed as `xfail` expects, which is no pass: assert False"),
        "test_teardown": (0, 1, "refunded twice assert False"),
    }


def test_a_test_that_was_weakened_or_removed_since_the_listing_is_not_judged(lab):
    lab.write("test_a.py", "def test_a(): assert False\ndef test_b(): pass")
    campaign = load(lab, {"pytest": "."})
    lab.write("test_a.py", "def test_a(): assert True")

    assert [graded(lab, campaign, id)[:2] for id in campaign.task_set.ids] == [(0, 126), (0, 126)]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"pytest": "test_broken.py"}, "cannot collect test_broken.py: ModuleNotFoundError: No module named"),
        ({"pytest": "test_a.py", "args": ["-k", "other"]}, "finds no test"),
        ({"pytest": "test_a.py", "args": ["--nonsense"]}, "unrecognized arguments: --nonsense"),
        ({"pytest": "gone"}, "gone does not exist"),
        ({"pytest": ".."}, "outside the workspace"),
        ({"pytest": ".", "python": "venv/bin/python"}, "venv/bin/python cannot be used"),
        ({"inspect": "test_a.py", "python": sys.executable}, "does not have inspect-ai"),
    ],
)
def test_a_listing_that_fails_is_refused_with_its_cause(lab, keys, expected):
    lab.write("test_a.py", "def test_a(): pass")
    lab.write("test_broken.py", "import nonesuch")

    with pytest.raises(CampaignError, match=expected):
        load(lab, keys)


def test_the_example_finds_where_the_agent_starts_to_guess(lab):
    result = lab.run(ROOT / "campaigns" / "pytest-suite.yaml", offline=True)

    found = envelope(result, "throttled")
    assert (found["holds_up_to"], found["breaks_at"], found["tasks"]["total"]) == (1, 2, 3)
    failed = [trial for trial in probes(result) if trial["verdict"] == "fail"]
    assert {trial["cause"] for trial in failed} == {"check_rejected"}
    assert all("probably on its way" in trial["reason"] for trial in failed)
    assert {trial["cause"] for trial in result["trials"] if trial["purpose"] == "mutant"} == {
        "check_rejected"
    }
