"""Moves a trial's clock to the next deadline, whenever it can show that nothing would happen before that."""

import math
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from operator import attrgetter
from pathlib import Path

import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.clock.descriptors import require_no_traffic
from hardknock_chaos.clock.refusals import NotIdle, NotUnderstood
from hardknock_chaos.clock.shared_file import MAX_JUMPS, VARIABLE, SharedFile
from hardknock_chaos.clock.tasks import TrialTasks, turn_to_look, watching
from hardknock_chaos.clock.threads import Asleep, Threads, Tree
from hardknock_chaos.clock.waking import Waker
from hardknock_chaos.processes.client import Supervisor

MAX_SKIPPED = 7 * 86400
"""Seconds. Further ahead, the certificates of real hosts would begin to look expired."""
_MIN_JUMP = 0.001
_MIN_PAUSE, _MAX_PAUSE = 0.0001, 0.025
_SHORTEST_SLEEP = 0.0005
"""Trio sleeps a millisecond or more, which is longer than a jump takes. So a shorter pause is left out."""
_WORTH_A_NOTE = 0.1
_MANY_WAKINGS = 2000
_MAX_FILE_TIME_ERROR = 1.0


class Skipper:
    """The mover of one trial's clock. Get one from `open_skipper`."""

    def __init__(self, clock: Clock, library: Path, file: SharedFile, supervisor: Supervisor) -> None:
        self.library = library
        self.file = file
        self.tasks = TrialTasks()
        self._clock, clock.real_for_good = clock, None
        self._supervisor = supervisor
        self._threads = Threads(file)
        self._waker = Waker(file)
        self._held_up: Counter[str] = Counter()
        """By reason, the real seconds for which it kept the clock from jumping."""
        self._jumps_for: Counter[str] = Counter()
        """By program, the jumps that ended at a deadline of its own."""
        self._skipped_this_tick = 0.0

    @property
    def note(self) -> str | None:
        """The main reason for which the trial stayed in real time or was slow to skip, if there was one."""
        reasons = [text for text, seconds in self._held_up.most_common() if seconds >= _WORTH_A_NOTE]
        if reasons:
            return self._clock.real_for_good if self._clock.real_for_good in reasons else reasons[0]
        for program, jumps in self._jumps_for.most_common(1):
            if jumps >= _MANY_WAKINGS:
                return f"{program} keeps waking, as for a poll or a spinner, and each waking takes a jump."
        return None

    def preloaded(self, env: dict[str, str]) -> dict[str, str]:
        """`env`, with what makes a process follow the trial's clock."""
        preload = ":".join(filter(None, (env.get("LD_PRELOAD"), str(self.library))))
        return env | {"LD_PRELOAD": preload, VARIABLE: str(self.file.path)}

    async def run(self) -> None:
        pause, looked_at, reason = _SHORTEST_SLEEP, trio.current_time(), None
        while True:
            self._waker.wake_due()
            last_reason, reason = reason, None
            try:
                await self._jump()
                pause = _MIN_PAUSE
            except (NotIdle, NotUnderstood, OSError) as refusal:
                reason = str(refusal) if isinstance(refusal, NotUnderstood) else None
                pause = self._pause_after(pause, reason)
            since, looked_at = looked_at, trio.current_time()
            if reason and reason == last_reason:
                self._held_up[reason] += looked_at - since
            await trio.sleep(min(pause if pause >= _SHORTEST_SLEEP else 0, self._waker.wake_due()))

    def _pause_after(self, last: float, reason: str | None) -> float:
        """How long to wait after a refusal. Looks that are sure to fail cost the gateway time."""
        if reason in self._clock.awaited:  # A live service is seldom done within a millisecond.
            return _MAX_PAUSE
        is_lasting = reason and self._held_up[reason] > 1
        return min(last * 1.5, _MAX_PAUSE * (8 if is_lasting else 1))

    async def _jump(self) -> None:
        self._require_idle_harness()
        async with turn_to_look():
            view, wakings, asleep_at = self._look(), self.tasks.wakings, time.time_ns()
            if self._waker.settle_timers(view):
                return
            step = self._until_next_deadline(view)
            require_no_traffic(view, self._clock.connections)
        if self._clock.real_for_good:  # Only here, so that it is noted only if it cost a jump.
            raise NotUnderstood(self._clock.real_for_good)
        await self._let_file_times_advance(step, asleep_at)
        # Taking the turn again lets the event loop poll, which wakes any task that has something to read.
        async with turn_to_look():
            if self._look() != view or self.tasks.wakings != wakings:
                raise NotIdle
            step = math.ceil(self._until_next_deadline(view) * 1e9)
            self.file.jump(step, asleep_at)
            self._clock.jump(step / 1e9)
            self._waker.follow(view.deadlines)
            if (
                first := min(view.deadlines, key=attrgetter("time"), default=None)
            ) and first.time <= self._waker.now():
                self._jumps_for[view.programs[first.pid]] += 1

    def _require_idle_harness(self) -> None:
        if not self._clock.may_skip or self._held_up[self._clock.real_for_good or ""] >= _WORTH_A_NOTE:
            raise NotIdle
        for reason in +self._clock.awaited:
            raise NotUnderstood(reason) if reason else NotIdle
        if self.tasks.runnable:
            raise NotIdle

    def _look(self) -> Asleep:
        self._require_idle_harness()
        running = self._supervisor.running
        if not all(process.reaper for process in running):
            raise NotIdle
        return self._threads.look(Tree(each.reaper, 1 + each.launchers) for each in running)

    def _until_next_deadline(self, view: Asleep) -> float:
        first = min((each.time for each in view.deadlines if not each.is_stopped), default=math.inf)
        step = min((first - self._waker.now()) / 1e9, self._clock.until_next_deadline())
        if not _MIN_JUMP < step < math.inf:
            raise NotIdle
        if self._clock.skipped + step > MAX_SKIPPED or self.file.jumps == MAX_JUMPS:
            raise NotUnderstood(f"A trial skips at most {MAX_SKIPPED // 86400} days, in {MAX_JUMPS:,} jumps.")
        return step

    async def _let_file_times_advance(self, step: float, asleep_at: int) -> None:
        """Linux before 6.13 stamps files by a clock that ticks every few milliseconds. Until its next tick,
        a new file counts as written before the jump, so only a little time may be skipped without one."""
        self._skipped_this_tick += step
        if self._skipped_this_tick > _MAX_FILE_TIME_ERROR:
            while self.file.earliest_stamp() <= asleep_at <= time.time_ns():
                await trio.sleep(_SHORTEST_SLEEP)
            self._skipped_this_tick = 0.0


@asynccontextmanager
async def open_skipper(
    clock: Clock, library: Path, folder: Path, supervisor: Supervisor
) -> AsyncIterator[Skipper]:
    """Let `clock` jump while the block lasts. The block's tasks and `supervisor`'s commands are the trial."""
    with closing(SharedFile(folder / f"clock-{secrets.token_hex(8)}")) as file:
        skipper = Skipper(clock, library, file, supervisor)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(skipper.run)
            with watching(skipper.tasks):
                yield skipper
            nursery.cancel_scope.cancel()
