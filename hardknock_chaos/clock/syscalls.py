"""The system calls in which a thread may sleep while the clock jumps."""

import platform
from typing import Literal, NamedTuple

_NUMBERS = {
    # name: (x86-64, arm64)
    "read": (0, 63),
    "readv": (19, 65),
    "write": (1, 64),
    "writev": (20, 66),
    "accept": (43, 202),
    "accept4": (288, 242),
    "recvfrom": (45, 207),
    "recvmsg": (47, 212),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "wait4": (61, 260),
    "waitid": (247, 95),
    "pause": (34, None),
    "rt_sigsuspend": (130, 133),
    "poll": (7, None),
    "epoll_wait": (232, None),
    "epoll_pwait": (281, 22),
    "epoll_pwait2": (441, 441),
    "select": (23, None),
    "pselect6": (270, 72),
    "ppoll": (271, 73),
    "futex": (202, 98),
    "nanosleep": (35, 101),
    "clock_nanosleep": (230, 115),
    "rt_sigtimedwait": (128, 137),
    "restart_syscall": (219, 128),
}
MACHINES = ("x86_64", "aarch64")
_NAMES = {numbers[platform.machine() == "aarch64"]: name for name, numbers in _NUMBERS.items()}
PIDFD_GETFD = 438

_FOR_A_PROCESS = ("wait4", "waitid", "pause", "rt_sigsuspend")
_MILLISECONDS_AT = {"poll": 2, "epoll_wait": 3, "epoll_pwait": 3}
_POINTER_AT = {"select": 4, "pselect6": 4, "ppoll": 2, "futex": 3, "epoll_pwait2": 3, "rt_sigtimedwait": 2}
_ALWAYS_TIMED = ("nanosleep", "clock_nanosleep", "restart_syscall")


class Sleep(NamedTuple):
    """What a sleeping thread is in."""

    kind: Literal["timed", "untimed", "unknown"]
    call: str
    descriptor: int | None = None
    """The one that it reads or writes, which may have a timeout of its own."""

    @property
    def restarts(self) -> bool:
        """Whether the kernel takes the call up again after our signal, unseen by the library."""
        is_for_another = self.call in ("wait4", "waitid", "futex") and self.kind == "untimed"
        return is_for_another or self.descriptor is not None


def sleep_in(line: bytes) -> Sleep:
    """Read a line of /proc/PID/task/TID/syscall: the call's number, then its arguments."""
    number, *words = line.split()
    if (name := _NAMES.get(int(number))) is None:
        return Sleep("unknown", f"system call {int(number)}")
    arguments = [int(word, 16) for word in words]
    if name in _MILLISECONDS_AT:
        is_timed = not arguments[_MILLISECONDS_AT[name]] & 2**31
    elif name in _POINTER_AT:
        is_timed = arguments[_POINTER_AT[name]] != 0
    elif name in _FOR_A_PROCESS or name in _ALWAYS_TIMED:
        is_timed = name in _ALWAYS_TIMED
    else:
        return Sleep("untimed", name, arguments[0] & 0xFFFFFFFF)
    return Sleep("timed" if is_timed else "untimed", name)
