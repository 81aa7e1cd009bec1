import os
import resource
import select
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.processes import client as processes
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.processes.client import Finished, open_supervisor

HERE = {"env": {"PATH": os.environ["PATH"]}, "cwd": Path("/")}
needs_subreaper = pytest.mark.skipif(not processes.TRACKS_DESCENDANTS, reason="needs a child subreaper")

# Each escapes a plain killpg, says "ready", and ends by itself should the supervisor fail.
ESCAPES = {
    "new session": "if not os.fork(): os.setsid(); ready()",
    "daemon": "if not os.fork():\n os.setsid(); os.fork() and os._exit(0); ready()",
    "stopped": "if not (pid := os.fork()): os.setsid(); os.kill(os.getpid(), signal.SIGSTOP)\n"
    "else: os.waitpid(pid, os.WUNTRACED); ready()",
    "deep": "for _ in range(40):\n os.fork() and (time.sleep(200), os._exit(0)); os.setsid()\nready()",
    "ever forking": "end = time.time() + 100; os.fork() and os._exit(0); ready()\n"
    "while time.time() < end: os.setsid(); os.fork() and os._exit(0)",
}


def python(code):
    prelude = "import os, signal, sys, time\nready = lambda: print('ready', flush=True)\n"
    return [sys.executable, "-I", "-S", "-c", f"{prelude}{code}\ntime.sleep(200)"]


def sh(script):
    return ["sh", "-c", script]


class LivenessPipe:
    """A pipe that every process of a tree inherits, so that it ends only when the last is dead."""

    def __init__(self):
        self.reader, self.writer = os.pipe()

    def all_dead(self, within=0):
        if self.writer is not None:
            os.close(self.writer)
            self.writer = None
        return bool(select.select([self.reader], [], [], within)[0])


@pytest.fixture
def observer():
    observer = LivenessPipe()
    yield observer
    observer.all_dead()
    os.close(observer.reader)


async def line(stream):
    data = b""
    while not data.endswith(b"\n"):
        byte = await stream.receive_some(1)
        assert byte, f"the stream ended after {data!r}"
        data += byte
    return data.decode().strip()


async def run(argv, timeout=100, **options):
    async with open_supervisor() as supervisor:
        return await supervisor.run(argv, timeout=timeout, **HERE | options)


@asynccontextmanager
async def started(argv, **options):
    async with open_supervisor() as supervisor, supervisor.start(argv, **HERE | options) as process:
        yield process


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


async def test_run_returns_the_exit_code_and_output_despite_a_background_child(tmp_path):
    finished = await run(sh("sleep 200 & pwd -P; cat; echo oops >&2; exit 3"), cwd=tmp_path)
    assert finished == Finished(3, f"{tmp_path.resolve()}\n", "oops\n")


async def test_a_timeout_kills_the_command(observer):
    finished = await run(sh("sleep 200"), timeout=0.05, pass_fds=[observer.writer])
    assert finished.exit_code is None
    assert observer.all_dead()


async def test_long_output_keeps_its_head_and_tail():
    finished = await run(python("print('head' + 'x' * 3_000_000 + 'tail', end=''); sys.exit()"))
    half = "x" * (32 * 1024 - 4)
    assert finished.stdout == f"head{half}\n[... {3_000_008 - 65536} bytes left out ...]\n{half}tail"


@pytest.mark.parametrize("step", [1, 3, 10])
@pytest.mark.parametrize(
    ("limit", "kept"),
    [
        (10, b"0123456789"),
        (5, b"012\n[... 5 bytes left out ...]\n89"),
        (0, b"\n[... 10 bytes left out ...]\n"),
    ],
)
def test_bounded_bytes_do_not_depend_on_chunking(step, limit, kept):
    buffer = BoundedBytes(limit)
    for start in range(0, 10, step):
        buffer.add(b"0123456789"[start : start + step])
    assert (buffer.value(), buffer.truncated) == (kept, limit < 10)


@pytest.mark.parametrize(
    ("argv", "options", "code", "message"),
    [
        (["sh"], {"env": {"PATH": "/nowhere"}}, 127, "sh: command not found"),
        (["/dev/null"], {}, 126, "/dev/null: Permission denied"),
        (["sh"], {"cwd": Path("/nowhere")}, 126, "cannot enter /nowhere: No such file or directory"),
        (["sh", "a\0b"], {}, 126, "sh: embedded null byte"),
        (["sh", "x" * 8_000_000], {}, 126, "sh: Argument list too long"),
    ],
)
async def test_a_program_that_cannot_start_fails_as_in_a_shell(argv, options, code, message):
    assert await run(argv, **options) == Finished(code, "", f"{message}\n")


async def test_large_and_undecodable_arguments_and_variables_arrive_intact():
    value = os.fsdecode(b"\xff\xfe" * 40_000)
    code = "sys.exit([*map(os.fsencode, sys.argv[1:]), *map(os.environb.get, (b'A', b'B'))].count(%s))"
    argv = [*python(code % r"b'\xff\xfe' * 40_000"), value, value, value]
    assert await run(argv, env={"A": value, "B": value}) == Finished(5, "", "")


@needs_subreaper
async def test_a_command_starts_clean_in_its_own_session():
    async with started(["cat"], stdin=True) as process:
        await process.stdin.send_all(b"echo\n")
        assert await line(process.stdout) == "echo"
        proc = Path(f"/proc/{process.pid}")
        status = dict(row.split(":", 1) for row in (proc / "status").read_text().splitlines())
        assert int(status["SigBlk"], 16) == 0
        assert not [n for n in signal.valid_signals() if int(status["SigIgn"], 16) >> (n - 1) & 1]
        assert sorted(fd.name for fd in (proc / "fd").iterdir()) == ["0", "1", "2"]
        assert (proc / "environ").read_text() == f"PATH={os.environ['PATH']}\0"
        assert os.getsid(process.pid) == process.pid
        await process.stdin.aclose()
        assert await process.wait() == 0


async def test_passed_descriptors_are_numbered_from_three(tmp_path):
    paths = [tmp_path / str(number) for number in range(3, 20)]
    fds = [os.open(path, os.O_WRONLY | os.O_CREAT) for path in paths]
    await run(python("for fd in range(3, 20): os.write(fd, b'%d' % fd)\nsys.exit()"), pass_fds=fds)
    for fd in fds:
        os.close(fd)
    assert [path.read_text() for path in paths] == [path.name for path in paths]


async def test_a_signal_reaches_the_group_and_every_waiter_hears(observer):
    codes = []

    async def wait():
        codes.append(await process.wait())

    argv = python("os.fork() or ready()")
    async with started(argv, pass_fds=[observer.writer]) as process, trio.open_nursery() as nursery:
        nursery.start_soon(wait)
        nursery.start_soon(wait)
        await line(process.stdout)
        await process.signal(signal.SIGTERM)
        assert observer.all_dead(within=100)
    assert codes == [-signal.SIGTERM] * 2


async def test_descendants_live_until_kill_and_output_outlives_it(observer):
    async with started(sh("sleep 200 & echo bye"), pass_fds=[observer.writer]) as process:
        assert await process.wait() == 0
        assert not observer.all_dead()
        await process.kill()
        await process.kill()
        assert observer.all_dead()
        assert [chunk async for chunk in process.stdout] == [b"bye\n"]
        assert process.returncode == 0


@needs_subreaper
@pytest.mark.parametrize("reaper_gets", [0, signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("escape", ESCAPES)
async def test_kill_ends_one_whole_tree_and_no_other(escape, reaper_gets, observer):
    argv = python(f"print(os.getppid(), flush=True)\n{ESCAPES[escape]}")
    async with (
        open_supervisor() as supervisor,
        supervisor.start(["cat"], stdin=True, **HERE) as bystander,
        supervisor.start(argv, pass_fds=[observer.writer], **HERE) as process,
    ):
        reaper = int(await line(process.stdout))
        await line(process.stdout)
        assert not observer.all_dead()
        os.kill(reaper, reaper_gets)
        await process.kill()
        assert observer.all_dead()
        await bystander.stdin.send_all(b"alive\n")
        assert await line(bystander.stdout) == "alive"


async def test_a_command_that_kills_its_reaper_is_killed():
    assert (await run(sh("kill -9 $PPID; sleep 200"))).exit_code == -signal.SIGKILL


async def test_commands_share_a_reaper_and_inherit_nothing_from_each_other(tmp_path, observer):
    (tmp_path / "gone").mkdir()
    first = sh("echo $PPID; kill -TERM $PPID; rmdir ../gone; sleep 200 &")
    async with open_supervisor() as supervisor:
        options = {
            "env": {**HERE["env"], "FIRST": "1"},
            "cwd": tmp_path / "gone",
            "pass_fds": [observer.writer],
        }
        parents = [(await supervisor.run(first, timeout=100, **options)).stdout]
        assert observer.all_dead()
        while len(parents) < 20 and parents[0] not in parents[1:]:
            later = await supervisor.run(sh("echo $PPID$FIRST; ! (: >&3)"), timeout=100, **HERE)
            assert later.exit_code == 0
            parents.append(later.stdout)
    assert parents[0] in parents[1:]


@needs_subreaper
@pytest.mark.parametrize(
    "change",
    [
        "resource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (1000, 1000))",
        "os.setpriority(os.PRIO_PROCESS, os.getppid(), 19)",
        "os.sched_setscheduler(os.getppid(), os.SCHED_BATCH, os.sched_param(0))",
    ],
)
async def test_what_a_command_changes_in_its_reaper_reaches_no_later_command(change):
    look = python("print(os.nice(0), os.sched_getscheduler(0), open('/proc/self/limits').read()); sys.exit()")
    async with open_supervisor() as supervisor:
        first = await supervisor.run(look, timeout=100, **HERE)
        changed = await supervisor.run(python(f"import resource; {change}; sys.exit()"), timeout=100, **HERE)
        assert (first.exit_code, changed.exit_code) == (0, 0)
        for _ in range(4):
            assert await supervisor.run(look, timeout=100, **HERE) == first


async def test_an_exception_leaves_both_blocks_unwrapped(observer):
    with pytest.raises(KeyError):
        async with started(sh("sleep 200"), pass_fds=[observer.writer]):
            raise KeyError
    assert observer.all_dead()


async def test_cancellation_at_any_moment_leaves_no_process_or_descriptor(observer):
    async with open_supervisor() as supervisor:
        before = len(list(Path("/dev/fd").iterdir()))
        for step in range(40):
            with trio.move_on_after(step / 5000):
                await supervisor.run(sh("sleep 200"), timeout=200, pass_fds=[observer.writer], **HERE)
        assert len(list(Path("/dev/fd").iterdir())) <= before
        assert observer.all_dead()


async def test_concurrent_commands_get_their_own_results():
    results = {}

    async def one(number):
        results[number] = await supervisor.run(sh(f"echo {number}; exit {number}"), timeout=100, **HERE)

    async with open_supervisor() as supervisor, trio.open_nursery() as nursery:
        for number in range(30):
            nursery.start_soon(one, number)
    assert results == {number: Finished(number, f"{number}\n", "") for number in range(30)}


@pytest.mark.parametrize("script", ["sleep 200 & exit", "sleep 200 & kill -9 $PPID; wait"])
async def test_without_a_subreaper_the_process_group_is_killed(script, monkeypatch, observer):
    monkeypatch.setattr(processes, "TRACKS_DESCENDANTS", False)
    await run(sh(script), pass_fds=[observer.writer])
    assert observer.all_dead(within=100)


@needs_subreaper
async def test_a_dead_supervisor_is_a_harness_error(tmp_path, observer):
    (folder := tmp_path / "dojo").mkdir()
    async with open_supervisor([folder]) as supervisor:
        async with supervisor.start(sh("sleep 200"), pass_fds=[observer.writer], **HERE) as process:
            os.kill(parent_of(parent_of(process.pid)), signal.SIGKILL)
        assert observer.all_dead()
        with pytest.raises(HarnessError, match="supervisor died"):
            await supervisor.run(["true"], timeout=100, **HERE)
    assert not folder.exists()


@needs_subreaper
async def test_losing_both_server_and_reaper_is_an_error_not_a_hang(observer):
    with pytest.raises(HarnessError, match="supervisor died"):
        async with started(sh("sleep 200"), pass_fds=[observer.writer]) as process:
            reaper = parent_of(process.pid)
            os.kill(parent_of(reaper), signal.SIGKILL)
            os.kill(reaper, signal.SIGKILL)
            await process.wait()
    assert observer.all_dead(within=100)


async def test_running_out_of_descriptors_is_a_harness_error_that_passes():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    async with open_supervisor() as supervisor:
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            with pytest.raises(HarnessError, match=r"Too many open files.\n.*ulimit -n"):
                await supervisor.run(["true"], timeout=100, **HERE)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert (await supervisor.run(["true"], timeout=100, **HERE)).exit_code == 0


ORCHESTRATOR = """
import pathlib, sys, trio
from hardknock_chaos.processes.client import open_supervisor

async def main(folder, witness, *argv):
    async with open_supervisor([pathlib.Path(folder)]) as supervisor:
        async with supervisor.start(argv, env={}, cwd=pathlib.Path(folder), pass_fds=[int(witness)]) as child:
            print((await child.stdout.receive_some()).decode(), flush=True)
            await trio.sleep(200)

trio.run(main, *sys.argv[1:])
"""


@needs_subreaper
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_nothing_outlives_the_orchestrator(number, tmp_path, observer):
    folder, outside = tmp_path / "dojo", tmp_path / "outside"
    (folder / "locked/inner").mkdir(parents=True)
    (outside / "kept").mkdir(parents=True)
    outside.chmod(0o755)
    (folder / "link").symlink_to(outside)
    (folder / "locked").chmod(0)
    obey_permissions = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    arguments = [folder, str(observer.writer), *python(ESCAPES["daemon"])]
    with subprocess.Popen(
        [*obey_permissions, sys.executable, "-c", ORCHESTRATOR, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[observer.writer],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as orchestrator:
        assert orchestrator.stdout.readline().strip() == b"ready"
        os.killpg(orchestrator.pid, number)
        orchestrator.communicate()  # the supervisor holds stderr until it has finished
    assert observer.all_dead()
    assert not folder.exists()
    assert (outside / "kept").exists()
    assert outside.stat().st_mode & 0o777 == 0o755
