"""A restarted command gets the same input, or is not restarted."""

import os
import pty
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.guard import inputs
from hardknock_chaos.guard.run import GuardedJob, guard
from tests.guard.parts import campaign, export, reflex

DIES_ONCE = "[ -e died ] || { touch died; kill -9 $$; }"


@contextmanager
def as_stdin(fd):
    usual = os.dup(0)
    os.dup2(fd, 0)
    try:
        yield
    finally:
        os.dup2(usual, 0)
        os.close(usual)


@contextmanager
def output_of(script):
    with subprocess.Popen(script, shell=True, stdout=subprocess.PIPE, bufsize=0) as producer:
        yield producer.stdout


@pytest.fixture
def restarted(lab, capfd, monkeypatch):
    monkeypatch.chdir(lab.folder)
    file = campaign(lab)
    reflexes = export(lab, reflex(file, service=None, strategy={"algorithm": "restart_agent"}))

    def run(source, script):
        job, told = GuardedJob.of(load_campaign(file), None, None, reflexes), []
        with as_stdin(source.fileno()):
            code = trio.run(guard, job, ["sh", "-c", f"{script}; {DIES_ONCE}"], told.append)
        return code, capfd.readouterr().out.split(), "\n".join(told)

    return run


def test_a_file_is_read_again_from_where_it_stood(lab, restarted):
    with lab.write("items", "header\na\nb\n").open("rb", buffering=0) as file:
        file.seek(len("header\n"))
        assert restarted(file, "cat")[:2] == (0, ["a", "b", "a", "b"])


def test_a_changed_file_prevents_the_restart(lab, restarted):
    with lab.write("items", "a\n").open("rb") as file:
        code, out, told = restarted(file, "cat; : > items")
    assert (code, out) == (-signal.SIGKILL, ["a"]) and "has changed" in told


def test_a_pipe_is_given_again_whole_when_the_first_life_read_only_part(restarted):
    expected = subprocess.check_output("seq 100000 | cksum", shell=True, text=True).split()
    with output_of("seq 100000") as pipe:
        code, out, _ = restarted(pipe, "if [ -e died ]; then cksum; else head -c 300001 >/dev/null; fi")
    assert (code, out) == (0, expected)


def test_what_the_command_does_not_read_stays_for_the_next_reader(restarted):
    with output_of("seq 3") as pipe:
        assert restarted(pipe, "read line; echo $line")[:2] == (0, ["1", "1"])
        assert pipe.read() == b"2\n3\n"


def test_a_socket_that_stays_open_is_given_again(restarted):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"a\nb\n")
        assert restarted(theirs, "read line; echo $line")[:2] == (0, ["a", "a"])
        assert theirs.recv(9) == b"b\n"


def test_endless_input_flows_on_and_prevents_the_restart(restarted, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_KEPT", 10_000)
    with output_of("yes") as pipe:
        code, out, told = restarted(pipe, "head -c 100000 | wc -c")
    assert (code, out) == (-signal.SIGKILL, ["100000"]) and "more than guard keeps" in told


def test_a_terminal_stays_a_terminal_and_prevents_the_restart(restarted):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "wb", buffering=0) as keyboard, os.fdopen(theirs, "rb") as terminal:
        keyboard.write(b"typed\n")
        code, out, told = restarted(terminal, "test -t 0 && head -1")
    assert (code, out) == (-signal.SIGKILL, ["typed"]) and "terminal" in told


def test_a_pipe_on_another_descriptor_prevents_the_restart(lab, restarted):
    with output_of("echo a") as pipe, lab.write("empty", "").open("rb") as empty:
        os.set_inheritable(pipe.fileno(), True)
        code, out, told = restarted(empty, f"cat /dev/fd/{pipe.fileno()}")
    assert (code, out) == (-signal.SIGKILL, ["a"]) and "descriptor" in told
