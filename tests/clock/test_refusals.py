"""What the clock does not understand keeps it in real time, and is named."""

import fcntl
import shutil
import socket
import sys

import pytest

SLEEP = "; time.sleep(1000)"
CASES = [
    ("s = socket.socket(type=socket.SOCK_DGRAM)" + SLEEP, "a socket that is not TCP"),
    ("s = socket.create_connection(('127.0.0.1', int(sys.argv[1])))" + SLEEP, "outside the trial"),
    ("s = socket.socket(socket.AF_UNIX); s.connect('outside')" + SLEEP, "a Unix socket that leads outside"),
    ("os.mkfifo('fifo'); os.open('fifo', os.O_RDWR)" + SLEEP, "fifo open, which may lead outside"),
    ("import fcntl; signal.alarm(1000); fcntl.flock(f := open('lock'), fcntl.LOCK_EX)", "waits in a way"),
    ("signal.setitimer(0, 500, 500)" + SLEEP, "a timer that repeats"),
    ("signal.alarm(1000); signal.pthread_sigmask(0, [signal.SIGURG]); signal.pause()", "brought forward"),
    ("signal.signal(signal.SIGURG, print)" + SLEEP, "cannot be skipped (clock_nanosleep)"),
    (
        "import ctypes; c = ctypes.CDLL(None); setting = (ctypes.c_long * 4)(0, 0, 500);"
        "c.timerfd_settime(c.timerfd_create(1, 0), 0, setting, None)" + SLEEP,
        "has a timerfd",
    ),
    (
        "import struct; a, b = socket.socketpair(); signal.alarm(1000);"
        "a.setsockopt(1, socket.SO_RCVTIMEO, struct.pack('ll', 500, 0)); os.read(a.fileno(), 1)",
        "a socket's own timeout",
    ),
    (
        "import ctypes; c = ctypes.CDLL(None); c.timer_create(1, None, ctypes.byref(t := ctypes.c_void_p()));"
        "c.timer_settime(t, 0, (ctypes.c_long * 4)(0, 0, 500), None); os.read(os.pipe()[0], 1)",
        "or that cannot be brought forward",
    ),
    ("signal.alarm(1000); os.execve('/bin/sleep', ['sleep', '500'], {})", "did not load the clock library"),
    ("time.sleep(8 * 86400)", "at most 7 days"),
]


def assert_stays_real(run, reason):
    assert run.skipped == 0, run
    assert reason in run.note


@pytest.mark.parametrize(("code", "reason"), CASES, ids=[reason for _, reason in CASES])
def test_a_wait_that_cannot_be_seen_through(skipping, tmp_path, monkeypatch, code, reason):
    monkeypatch.chdir(tmp_path)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server("outside", family=socket.AF_UNIX),
        (tmp_path / "lock").open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        script = f"import os, signal, socket, sys, time; {code}"
        run = skipping(sys.executable, "-S", "-c", script, tcp.getsockname()[1], until_noted=True)
    assert_stays_real(run, reason)


def test_a_static_program(skipping, compiled):
    program = compiled("#include <unistd.h>\nint main(void) { sleep(500); }", "-static")
    assert_stays_real(skipping("timeout", "1000", program, until_noted=True), "it is linked statically")


def test_a_go_program(skipping):
    if not shutil.which("gofmt"):
        pytest.skip("needs Go's gofmt")
    assert_stays_real(skipping("sh", "-c", "sleep 500 | gofmt", until_noted=True), "gofmt is a Go program")
