"""A request that a limit has let through, and that counts against the limit until its reply has ended."""

from hardknock_chaos.faults.effects import Admit
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call


class Admitted(ReplyReader):
    """A sink that frees the request's place just before the agent can see the end of the reply. Any later,
    an agent that sends its next request at once would be refused although it kept to the limit."""

    def __init__(self, onward: Sink, call: Call, admit: Admit, recorder: Recorder) -> None:
        super().__init__(onward, call)
        self._admit = admit
        self._recorder = recorder
        self._not_before = recorder.elapsed + admit.at_least
        self._is_released = self._is_settled = False

    async def start(self, head: Head) -> None:
        if head.is_genuine and (left := self._not_before - self._recorder.elapsed) > 0:
            await self._recorder.clock.sleep(left)
        await super().start(head)

    def on_event(self, event: bytes) -> None:
        dialect = self.call.dialect
        if dialect.marks_its_ending and (data := sse.data_of(event)) and not dialect.is_mere_text(data):
            self.read_event(data)
            if self.info.finished or self.info.error:
                self._release()  # Its usage may still follow.

    def on_end(self, head: Head) -> None:
        if self.call.info.generates:
            self.read_body(self.body())
        self.close()

    def close(self) -> None:
        self._release()
        if not self._is_settled:
            self._is_settled = True
            is_served = self.head is None or (self.head.is_genuine and self.head.status < 400)
            self._admit.settle(self.info if is_served else None, self._recorder.elapsed)

    def _release(self) -> None:
        if not self._is_released:
            self._is_released = True
            self._admit.release()
