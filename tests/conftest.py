import gc
import os
from contextlib import closing

import pytest

# Collecting the tests makes a million objects and little garbage.
gc.set_threshold(20_000)
pytest.register_assert_rewrite("tests.support")

from hardknock_chaos.dojo.snapshots.cache import cache_root  # noqa: E402
from tests.support import Lab  # noqa: E402
from tests.support.forking import Forker  # noqa: E402


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    """No test reads or writes the developer's evidence or worktrees."""
    state = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(state / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(state / "cache"))


@pytest.fixture(scope="session")
def forker():
    with closing(Forker()) as forker:
        yield forker


@pytest.fixture(scope="session")
def clock_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("clock")


@pytest.fixture
def lab(tmp_path, forker, clock_cache):
    """All labs share the clock library, which takes a second to compile."""
    folder = tmp_path / "lab"
    folder.mkdir()
    cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
    (cache_root() / "clock").symlink_to(clock_cache)
    lab = Lab(folder, forker)
    yield lab
    lab.close()


def pytest_collection_finish():
    gc.freeze()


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
