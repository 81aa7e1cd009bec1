"""Which processes are signalled when a published wait falls due."""

import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hardknock_chaos.clock.shared_file import Published
from hardknock_chaos.clock.threads import PublishedWait
from hardknock_chaos.clock.waking import Waker

LISTS_ITS_SIGNALS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG, signal.SIGALRM])
print(flush=True), input(), print(*map(int, signal.sigpending()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("id_was_reused", [False, True])
@pytest.mark.parametrize("kind", ["thread", "timer", "alarm"])
def test_a_process_that_got_the_id_of_a_killed_one_is_not_signalled(kind, id_was_reused):
    slot = Published(owner=1, deadline=1, offset=0, owes_alarm=kind == "alarm")
    waker = Waker(SimpleNamespace(offset=1, read=lambda _: slot, take_alarm=lambda _: True))
    argv = [sys.executable, "-ISc", LISTS_ITS_SIGNALS]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        started = int(Path(f"/proc/{child.pid}/stat").read_text().rpartition(") ")[2].split()[19])
        thread = child.pid if kind == "thread" else None
        waker.follow([PublishedWait(1, child.pid, thread, 1, b"%d" % (started - id_was_reused))])
        waker.wake_due()
        received = list(map(int, child.communicate(b"\n")[0].split()))
    assert received == ([] if id_was_reused else [signal.SIGALRM if kind == "alarm" else signal.SIGURG])
