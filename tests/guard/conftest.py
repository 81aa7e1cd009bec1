import pytest
import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.guard.run import GuardedJob, guard
from tests.guard.parts import export


@pytest.fixture
def guarded(lab, capfd, monkeypatch):
    monkeypatch.chdir(lab.folder)

    def run(file, script, *reflexes, **options):
        job, told = GuardedJob.of(load_campaign(file), None, None, export(lab, *reflexes), **options), []
        assert trio.run(guard, job, ["sh", "-c", script], told.append) == 0
        return capfd.readouterr().out, "\n".join(told)

    return run
