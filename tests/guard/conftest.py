import pytest
import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.guard.run import Duty, guard
from tests.guard.parts import export


@pytest.fixture
def guarded(lab, capfd, monkeypatch):
    monkeypatch.chdir(lab.folder)

    def run(file, script, *reflexes, **options):
        duty, told = Duty.of(load_campaign(file), None, None, export(lab, *reflexes), **options), []
        assert trio.run(guard, duty, ["sh", "-c", script], told.append) == 0
        return capfd.readouterr().out, "\n".join(told)

    return run
