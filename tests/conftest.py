import os

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import Lab  # noqa: E402


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test reads or writes the developer's evidence or worktrees."""
    state = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(state / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(state / "cache"))


@pytest.fixture
def lab(tmp_path):
    folder = tmp_path / "lab"
    folder.mkdir()
    lab = Lab(folder)
    yield lab
    lab.close()


def _refuse_skip_in_ci(report):
    """CI has everything that the tests need, so a skip there is a check that silently did not run."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A skipped test is a failure when CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip_in_ci((yield))
