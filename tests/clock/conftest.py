import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.clock.library import CannotSkip, prepare_library
from hardknock_chaos.clock.skipper import open_skipper
from hardknock_chaos.processes.client import open_supervisor


@pytest.fixture(scope="session")
def library(clock_cache):
    async def prepare():
        async with open_supervisor() as supervisor:
            return await prepare_library(clock_cache, supervisor)

    if isinstance(prepared := trio.run(prepare), CannotSkip):
        pytest.skip(str(prepared))
    return prepared


@pytest.fixture
def lab(lab, library):
    """A lab whose tests are skipped where time cannot be."""
    return lab


@pytest.fixture
def skipping(library, tmp_path):
    """Runs a command on a skipping clock, until it ends or, with `until_noted`, has held the clock up."""

    async def run(argv, until_noted, timeout):
        clock, done = Clock(), None
        async with (
            open_supervisor() as supervisor,
            open_skipper(clock, library, tmp_path, supervisor) as skipper,
        ):

            async def stop_when_noted(scope):
                while not skipper.note:
                    await trio.sleep(0.02)
                scope.cancel()

            with clock.skipping(), trio.CancelScope() as scope:
                if until_noted:
                    trio.lowlevel.spawn_system_task(stop_when_noted, scope)
                env = skipper.preloaded(dict(os.environ))
                done = await supervisor.run(argv, env=env, cwd=tmp_path, timeout=timeout)
        return SimpleNamespace(
            exit_code=done and done.exit_code,
            output=done and (done.stdout + done.stderr).strip(),
            skipped=clock.skipped,
            note=skipper.note,
        )

    return lambda *argv, until_noted=False, timeout=60: trio.run(run, [*map(str, argv)], until_noted, timeout)


@pytest.fixture
def compiled(tmp_path):
    def build(source, *flags, compiler="cc"):
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        program = tmp_path / "program"
        subprocess.run([compiler, "-xc", "-", *flags, "-o", program], input=source, text=True, check=True)
        return program

    return build
