"""Runs the command in a fork of a Python that has loaded it already. Loading is most of a short command."""

import contextlib
import gc
import importlib
import itertools
import json
import os
import pkgutil
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

_READ_WHILE_LOADING = re.compile("PYTHON|PYDANTIC|LC_|LANG|LD_|GIT_|SSL_|TMP|TZ$|PATH$|HOME$")
_LARGEST_REQUEST = 1 << 20


class Forker:
    """Two servers take turns, so that one command and the next order their sets differently, as is usual."""

    def __init__(self, python=sys.executable):
        self._python = python
        self._env = dict(os.environ)
        self._servers = {}
        self._turns = itertools.cycle(range(2))

    def suits(self, env):
        """Whether a fork would act as a new process with this environment does."""
        changed = (name for name, _ in env.items() ^ self._env.items())
        is_alone = threading.current_thread() is threading.main_thread()
        return is_alone and not any(map(_READ_WHILE_LOADING.match, changed))

    def run(self, argv, cwd, env):
        if (turn := next(self._turns)) not in self._servers:
            self._servers[turn] = self._start()
        channel, _ = self._servers[turn]
        (stdout, fd1), (stderr, fd2) = os.pipe(), os.pipe()
        socket.send_fds(channel, [json.dumps([argv, str(cwd), env]).encode()], [fd1, fd2])
        os.close(fd1)
        os.close(fd2)
        threads = ThreadPoolExecutor()
        outputs = threads.map(_read, (stdout, stderr))
        threads.shutdown(wait=False)
        try:
            return subprocess.CompletedProcess(argv, int(channel.recv(16)), *outputs)
        except BaseException:  # such as the test's timeout
            _end(*self._servers.pop(turn))
            raise

    def close(self):
        """End the servers. Another command starts new ones, which see what has been installed since."""
        while self._servers:
            _end(*self._servers.popitem()[1])

    def _start(self):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # Python sets its streams up by what they are at its start, so both are pipes.
            server = subprocess.Popen(
                [self._python, "-P", __file__, str(theirs.fileno())],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        if not ours.recv(16):
            raise RuntimeError(f"the command cannot be loaded: {server.communicate()[1].decode()}")
        return ours, server


def _read(descriptor):
    with os.fdopen(descriptor, encoding="utf-8") as stream:
        return stream.read()


def _end(channel, server):
    with channel, server:
        server.terminate()


def _load():
    gc.disable()
    from hardknock_chaos import cli, results
    from hardknock_chaos.campaign.model.campaign import Campaign
    from hardknock_chaos.reports.html.page import _templates

    for name in ("git", "hardknock_chaos.scheduler.reporting", "hardknock_chaos.reports.terminal.progress"):
        importlib.import_module(name)
    for module in pkgutil.iter_modules(cli.__path__, f"{cli.__name__}."):
        importlib.import_module(module.name)
    for model in (Campaign, results.RunResult, results.Trial):
        model.model_rebuild()
    for name in _templates().list_templates(["html"]):
        _templates().get_template(name)
    gc.freeze()
    gc.enable()


def _serve(channel):
    """Fork for each request, and answer with the exit code. It returns only in a fork."""
    channel.send(b"ready")
    while True:
        request, outputs, *_ = socket.recv_fds(channel, _LARGEST_REQUEST, 2)
        if not request:
            sys.exit()
        if not (child := os.fork()):
            return outputs, *json.loads(request)
        for each in outputs:
            os.close(each)
        signal.signal(signal.SIGTERM, lambda *_, child=child: (os.kill(child, signal.SIGKILL), sys.exit()))
        _, status = os.waitpid(child, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        with contextlib.suppress(OSError):
            channel.send(str(os.waitstatus_to_exitcode(status)).encode())


def _become(outputs, argv, cwd, env):
    for number, each in enumerate(outputs, 1):
        os.dup2(each, number)
        os.close(each)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[:] = argv
    importlib.import_module("_hardknock_chaos_launcher").main()


if __name__ == "__main__":
    _load()
    with socket.socket(fileno=int(sys.argv[1])) as requests:
        command = _serve(requests)
    _become(*command)
