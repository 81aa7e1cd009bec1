"""Ways to take a guard out of the clock, to show that the measurement can fail. The product has no switch
for this, so each is a patch of this process."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from types import SimpleNamespace
from unittest.mock import patch

from hardknock_chaos.clock import clock, descriptors, skipper, syscalls, tasks, threads

Guard = Callable[[], AbstractContextManager[object]]
_WAITING_FOR_A_CHILD = b"%d 0 0 0 0 0 0" % {name: n for n, name in syscalls._NAMES.items()}["wait4"]


def running_threads() -> AbstractContextManager[object]:
    """A thread that runs is taken for one that waits for a child, and has not run."""
    read = threads._read

    def as_if_asleep(path: str) -> bytes:
        folder, _, name = path.rpartition("/")
        data = read(path)
        if name == "stat":
            return data.replace(b") R ", b") S ")
        if name in ("schedstat", "syscall") and read(f"{folder}/syscall").startswith(b"running"):
            return _WAITING_FOR_A_CHILD
        return data

    return patch.object(threads, "_read", as_if_asleep)


def live_services() -> AbstractContextManager[object]:
    """The harness's waits on a live service are not counted."""
    return patch.multiple(clock.OutsideWait, __enter__=lambda self: None, __exit__=lambda self, *_: None)


def gateway_work() -> AbstractContextManager[object]:
    """The harness's tasks are not watched."""
    return patch.object(
        tasks.TrialTasks, "__getattribute__", lambda _, name: 0 if name == "wakings" else set()
    )


def unacknowledged_bytes() -> AbstractContextManager[object]:
    """Every socket's send queue reads as empty."""
    return patch.object(descriptors, "fcntl", SimpleNamespace(ioctl=lambda *_: bytes(4)))


def outside_connections() -> AbstractContextManager[object]:
    """A connection need not have its other end in the trial."""
    require_settled = descriptors._Connections.require_settled

    def whatever_the_peer(self: descriptors._Connections) -> None:
        self._expecting.clear()
        require_settled(self)

    return patch.object(descriptors._Connections, "require_settled", whatever_the_peer)


def second_look() -> AbstractContextManager[object]:
    """An attempt to jump reads the threads only once."""
    jump, look, views = skipper.Skipper._jump, threads.Threads.look, {}

    async def afresh(self: skipper.Skipper) -> None:
        views.pop(self._threads, None)
        await jump(self)

    def once(self: threads.Threads, trees: list[threads.Tree]) -> threads.Asleep:
        if self not in views:
            views[self] = look(self, trees)
        return views[self]

    patches = ExitStack()
    patches.enter_context(patch.object(skipper.Skipper, "_jump", afresh))
    patches.enter_context(patch.object(threads.Threads, "look", once))
    return patches
