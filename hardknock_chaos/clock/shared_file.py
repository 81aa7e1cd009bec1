"""The harness's side of the file that a trial's processes map. `native/library.h` has the same layout.

The agent can write to the file or shorten it, so it is not mapped here and the offset is never read back."""

import os
import struct
import time
from pathlib import Path
from typing import NamedTuple

VARIABLE = "HK_CLOCK_FILE"
NOT_SKIPPABLE = -1
MAX_JUMPS = 2**20
_SLOTS = 2**16
_MAX_PROBES = 64
_CLOCK_REALTIME_COARSE = 5
_PAIR, _SLOT = struct.Struct("qq"), struct.Struct("Qqqii")
_CURRENT_AT, _SLOTS_AT = 32, 64
_JUMPS_AT = _SLOTS_AT + _SLOTS * _SLOT.size


class Published(NamedTuple):
    """What a thread says of its wait, or a process of its timers. Times are in nanoseconds."""

    owner: int = 0
    deadline: int = 0
    offset: int = 0
    """The one by which the kernel's timeout was set. If it is not the latest, the wait would end late."""
    is_posix: int = 0
    owes_alarm: int = 0


def owner_of(namespace: int, id: int, *, of_timers: bool) -> int:
    """The key of a slot. `id` is the thread's or the process's, within its pid namespace."""
    return (namespace & 0xFFFFFFFF) << 32 | id << 1 | of_timers


class SharedFile:
    """The offset of a trial's clock, the list of its jumps, and a slot for each thread that has waited."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = self.jumps = 0
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            # A process that wrote to a hole in the file while the disk was full would die of SIGBUS.
            os.posix_fallocate(self._descriptor, 0, _JUMPS_AT)
            os.ftruncate(self._descriptor, _JUMPS_AT + MAX_JUMPS * _PAIR.size)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._descriptor)

    def jump(self, step: int, real_time: int) -> None:
        """Move the clock forward. Files stamped after `real_time` count as written after the jump."""
        offset, jumps = self.offset + step, self.jumps + 1
        os.pwrite(self._descriptor, _PAIR.pack(real_time, offset), _JUMPS_AT + self.jumps * _PAIR.size)
        os.pwrite(self._descriptor, _PAIR.pack(offset, jumps), jumps % 2 * _PAIR.size)
        os.pwrite(self._descriptor, bytes([jumps % 2]), _CURRENT_AT)
        self.offset, self.jumps = offset, jumps

    def earliest_stamp(self) -> int:
        """A real time before which no file will be stamped from now on."""
        # From Linux 6.13, a file whose times were just read gets an exact stamp, and no later one is earlier.
        os.fstat(self._descriptor)
        os.utime(self._descriptor)
        return max(os.fstat(self._descriptor).st_mtime_ns, time.clock_gettime_ns(_CLOCK_REALTIME_COARSE))

    def read(self, owner: int) -> Published:
        return self._find(owner)[1]

    def take_alarm(self, owner: int) -> bool:
        """Whether the process still waits for its SIGALRM, which the caller must then send."""
        position, slot = self._find(owner)
        if slot.owes_alarm:
            os.pwrite(self._descriptor, bytes(4), position + _SLOT.size - 4)
        return bool(slot.owes_alarm)

    def _find(self, owner: int) -> tuple[int, Published]:
        first = ((owner >> 1) * 0x9E3779B97F4A7C15 & 2**64 - 1) >> 48
        for probe in range(_MAX_PROBES):
            position = _SLOTS_AT + (first + probe) % _SLOTS * _SLOT.size
            data = os.pread(self._descriptor, _SLOT.size, position).ljust(_SLOT.size, b"\0")
            if (slot := Published(*_SLOT.unpack(data))).owner in (owner, 0):
                return position, slot
        return 0, Published()
