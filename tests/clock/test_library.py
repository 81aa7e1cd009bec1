"""Building, keeping and testing the clock library."""

import shutil
import sys

import pytest

from hardknock_chaos.clock import library as module
from hardknock_chaos.clock.library import prepare_library
from hardknock_chaos.processes.client import open_supervisor


async def prepared(cache):
    async with open_supervisor() as supervisor:
        return await prepare_library(cache, supervisor)


async def test_a_kept_library_needs_no_compiler(library, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await prepared(library.parents[1]) == library
    assert "apt install gcc" in (await prepared(tmp_path / "empty")).fix


async def test_a_compiler_that_fails_is_quoted(library, tmp_path, monkeypatch):
    (compiler := tmp_path / "cc").write_text(
        "#!/bin/sh\necho 'fatal error: errno.h: No such file' >&2; exit 1"
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "errno.h: No such file" in (await prepared(tmp_path / "cache")).cause
    assert list((tmp_path / "cache").iterdir()) == []


async def test_a_library_that_does_not_work_is_not_used(library, tmp_path):
    copy = shutil.copytree(library.parent, tmp_path / library.parent.name)
    (copy / library.name).write_bytes(b"")
    assert "failed its self-test" in (await prepared(tmp_path)).cause


async def test_a_cache_from_which_nothing_can_be_preloaded(library, tmp_path):
    assert "XDG_CACHE_HOME" in (await prepared(tmp_path / "my cache")).fix


@pytest.mark.parametrize(
    ("platform", "libc", "named"),
    [("darwin", "", "macOS"), ("linux", "", "musl"), ("linux", "glibc 2.31", "glibc 2.31")],
)
async def test_other_systems_stay_in_real_time(library, tmp_path, monkeypatch, platform, libc, named):
    monkeypatch.setattr(module, "_libc", lambda: libc)
    monkeypatch.setattr(sys, "platform", platform)
    assert named in (await prepare_library(tmp_path, None)).cause
