"""MCP requests that fetch an earlier call's outcome: a read of its task, or a GET that resumes its stream."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from hardknock_chaos.gateway.core.sink import Backend, Sink
from hardknock_chaos.gateway.pipeline.steps import Step, Steps
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import Request, dig, encode_json, header

MAX_REMEMBERED = 4096


@dataclass
class Origin:
    """A call that a later request may follow up."""

    step: Step
    info: RequestInfo
    message_id: object
    session: str | None
    earlier: "Origin | None"
    """The call that it follows up in turn."""
    is_whole: bool = False
    """The agent got all that the service sent in reply."""

    @property
    def tool(self) -> str | None:
        return self.info.tool or self.info.result_of

    def is_mended_by(self, follow_up: Call) -> bool:
        """Whether the follow-up resumes this call's stream after a break, and so is another attempt at it."""
        return follow_up.request.method == "GET" and not self.is_whole

    def chain(self) -> Iterator["Origin"]:
        origin: Origin | None = self
        while origin:
            yield origin
            origin = origin.earlier


class FollowUps:
    """The event ids and task ids that one service has given the agent, each with its call.

    While a call's outcome is in doubt, its step stays open: to make that call again is to retry it."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._by_event: dict[tuple[str | None, str], Origin] = {}
        self._by_task: dict[str, Origin] = {}

    def note_event(self, origin: Origin, event_id: str) -> None:
        # However often a stream is resumed, it is the same call's.
        is_resumed = origin.earlier and origin.info.method == "GET"
        self._by_event[origin.session, event_id] = (is_resumed and origin.earlier) or origin
        if len(self._by_event) > MAX_REMEMBERED:
            del self._by_event[next(iter(self._by_event))]

    def note_success(self, own: Origin, reply: ReplyInfo, *, may_go_unheard: bool) -> None:
        own.is_whole = True
        if reply.task:
            self._by_task[reply.task] = next((each for each in own.chain() if each.info.tool), own)
            if len(self._by_task) > MAX_REMEMBERED:
                del self._by_task[next(iter(self._by_task))]
        if reply.interim != "paused":
            self._steps.settle(own.step, may_go_unheard=may_go_unheard)
            self.note_outcome(own)
        elif own.info.method == "GET" and own.earlier and own.earlier.is_whole:
            self._steps.settle(own.step)  # the next GET is no retry

    def note_outcome(self, own: Origin) -> None:
        """The agent has learnt how the calls that `own` follows up stand, for good or ill."""
        for each in own.earlier.chain() if own.earlier else ():
            self._steps.settle(each.step)

    def note_failure(self, own: Origin) -> None:
        for each in own.earlier.chain() if own.earlier else ():
            self._steps.reopen(each.step)

    def recognise(self, call: Call) -> Origin | None:
        """The call that this one follows up, if any. Then this one is described anew.

        A GET gains a body with that call's id, so its reply is read, struck and replayed like a POST's."""
        request = call.request
        if request.method == "GET" and (event_id := header(request.headers, "last-event-id")):
            origin = self._by_event.get((header(request.headers, mcp.SESSION_HEADER), event_id))
            if origin is None:
                return None
            method = origin.info.method if origin.info.method.endswith("/list") else "GET"
            message = {
                "jsonrpc": "2.0",
                "id": origin.message_id,
                "method": method,
                "params": {"after": event_id},
            }
            call.request, call.info.method = replace(request, body=encode_json(message)), method
        elif call.info.method in mcp.TASK_READS:
            origin = self._by_task.get(str(dig(request.json, "params", "taskId")))
        else:
            return None
        if origin and origin.tool:
            call.info.result_of, call.info.housekeeping = origin.tool, False
        return origin


def as_counted(call: Call, origin: Origin) -> Request:
    """A follow-up as steps compare it: by its call, since task and event ids are new each time."""
    return Request("POST", "", (), encode_json({"method": call.info.method, "of": origin.step.digest}))


async def without_its_body(onward: Backend, call: Call, sink: Sink) -> None:
    """Middleware that sends a resuming GET on as the agent made it."""
    await onward(replace(call, request=replace(call.request, body=b"")), sink)
