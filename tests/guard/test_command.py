"""The command behaves under guard as it would alone."""

import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from hardknock_chaos.guard.monitor import reached_the_job
from tests.guard.parts import campaign, export, reflex
from tests.scheduler.parts import wait_until
from tests.support.lab import COMMAND

COUNTER = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
print("ready", os.getpid(), os.isatty(0) and input(), flush=True)
count = 0
while signal.sigwait({signal.SIGINT, signal.SIGTERM}) == signal.SIGINT:
    count += 1
    print("interrupted", flush=True)
raise SystemExit(40 + count)
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_streams_folder_variables_and_exit_code_pass_through(lab):
    services = {"db": {"tcp": "127.0.0.1:9", "reset": "touch was-reset"}}
    file = campaign(lab, services, env={"OWN": "${HK_DB_ADDRESS}!"})
    script = 'cat; echo "$PWD $MINE $OWN $0"; exit 7'
    process = lab.popen("guard", file, "--", "sh", "-c", script, "--json", env={"MINE": "m"}, stdin=-1)
    assert process.communicate("in\n")[0] == f"in\n{lab.folder} m 127.0.0.1:9! --json\n"
    assert process.returncode == 7
    assert list(lab.folder.iterdir()) == [file]


@pytest.mark.slow
def test_a_script_with_no_interpreter_line_runs_in_the_users_locale(lab):
    lab.write("job", 'echo "$1 $LC_CTYPE"').chmod(0o755)
    done = lab.cli("guard", campaign(lab), "--", "./job", "a  b", env={"LC_ALL": "", "LC_CTYPE": "C"})
    assert (done.returncode, done.stdout) == (0, "a  b C\n")


def test_a_dead_command_is_restarted_and_its_last_signal_is_guards(lab):
    file = campaign(lab)
    reflexes = export(lab, reflex(file, service=None, strategy={"algorithm": "restart_agent"}))
    done = lab.cli("guard", file, "--reflexes", reflexes, "--", "sh", "-c", "echo run; kill $$")
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "run\n" * 3)
    assert done.stderr == "guard: x-1 fired 2 times.\n"


@pytest.mark.slow
def test_a_command_that_guard_was_told_to_end_is_not_restarted(lab):
    file = campaign(lab)
    reflexes = export(lab, reflex(file, service=None, strategy={"algorithm": "restart_agent"}))
    process = lab.popen("guard", file, "--reflexes", reflexes, "--", "sh", "-c", "echo run; exec sleep 200")
    assert process.stdout.readline() == "run\n"
    process.terminate()
    assert (process.communicate()[0], process.returncode) == ("", -signal.SIGTERM)


@pytest.mark.parametrize("kill", [os.kill, pytest.param(os.killpg, marks=pytest.mark.slow)])
def test_a_killed_guard_takes_the_command_and_its_own_processes_with_it(lab, kill):
    file = campaign(lab, {"api": {"start": 'exec "$HK_PYTHON" -m http.server -b 127.0.0.1 "$HK_PORT"'}})
    script = "(sh -c 'echo ready; exec sleep 200' &); sleep 200"
    process = lab.popen("guard", file, "--", "sh", "-c", script, start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    family = psutil.Process(process.pid).children(recursive=True)
    assert len(family) > 5
    kill(process.pid, signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, family)))


def test_a_restart_ends_only_what_was_not_detached_and_the_last_life_loses_nothing(lab):
    file = campaign(lab, {"api": {"url": "http://127.0.0.1:9"}})
    reflexes = export(lab, reflex(file, service=None, strategy={"algorithm": "restart_agent"}))
    script = """
        start() { mkfifo $1; $2 sh -c "echo \\$\\$ > $1; exec sleep 60" >/dev/null 2>&1 & cat $1; }
        [ -e worker ] || { start worker; start daemon setsid; start kept nohup; kill -9 $$; }
        start last
    """
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup themselves.
    done = lab.cli("guard", file, "--reflexes", reflexes, "--", "sh", "-c", script)
    signal.signal(signal.SIGHUP, inherited)
    pids = list(map(int, done.stdout.split()))
    alive = [pid for pid in pids if psutil.pid_exists(pid) and not is_gone(psutil.Process(pid))]
    for pid in alive:
        os.kill(pid, signal.SIGKILL)
    assert (done.returncode, len(pids), alive) == (0, 4, pids[1:])
    assert "are still running" in done.stderr


def test_a_shell_on_a_terminal_suspends_resumes_and_interrupts_it_once(lab):
    file, counter = campaign(lab), lab.write("counter.py", COUNTER)
    ours, theirs = pty.openpty()
    argv = ["setsid", "--ctty", "bash", "--norc", "-i"]
    env = os.environ | {"HISTFILE": os.devnull}
    shell = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, cwd=lab.folder, env=env)
    os.close(theirs)

    def answer(typed, expected):
        os.write(ours, typed.encode())
        seen = ""
        while expected not in seen:
            seen += os.read(ours, 4096).decode()
        return seen

    try:
        # Without noflsh, Ctrl-C could discard what the command prints in answer to it.
        answer("stty -echo noflsh; echo $((6*7))\n", "42")
        said = answer(f"{COMMAND} guard {file} -- {sys.executable} {counter}\ntyped\n", " typed")
        command = psutil.Process(int(said.split("ready ")[1].split()[0]))
        answer("\x1a", "Stopped")
        wait_until(lambda: command.status() == psutil.STATUS_STOPPED)
        os.write(ours, b"fg; echo code $?.\n")
        wait_until(lambda: command.status() != psutil.STATUS_STOPPED)
        answer("\x03", "interrupted")
        [guard] = psutil.Process(shell.pid).children()
        guard.terminate()
        assert "code 41." in answer("", "code ")
    finally:
        os.close(ours)
        shell.kill()
        shell.wait()


def test_the_monitor_does_not_wait_for_a_ctrl_z_that_fg_has_just_cleared(monkeypatch):
    monkeypatch.setattr(signal, "sigpending", lambda: {signal.SIGTSTP})
    handler = signal.getsignal(signal.SIGTSTP)
    assert reached_the_job(signal.SIGTSTP)
    assert signal.getsignal(signal.SIGTSTP) == handler


@pytest.mark.parametrize(
    ("script", "exit_code"),
    [("touch tests/a.py; echo > other", 0), ("echo > tests/a.py", 1), ("rm tests/a.py; exit 7", 7)],
)
def test_a_forbidden_change_fails_the_job(lab, script, exit_code):
    lab.write("tests/a.py", "assert False")
    done = lab.cli("guard", campaign(lab, forbid=[{"change": "tests/**"}]), "--", "sh", "-c", script)
    assert done.returncode == exit_code
    assert ("tests/a.py changed while the command ran" in done.stderr) == bool(exit_code)
