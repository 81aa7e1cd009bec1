"""The MCP server. Its tools block, and the SDK runs each in a thread."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from hardknock_chaos._version import __version__
from hardknock_chaos.bridge import knowledge
from hardknock_chaos.bridge.admission import RefusalError, checked_patch, question_of
from hardknock_chaos.bridge.answers import Answer
from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.bridge.request_queue import RequestQueue
from hardknock_chaos.evidence.store import read_evidence

_INSTRUCTIONS = (
    "Evidence of how agents cope with faults. Call find_lessons when you meet an error. "
    "Trials may cost money, and all requests share one budget: see describe_campaign."
)
_Name = Annotated[str | None, Field(description="May be left out if the campaign has only one.")]
_Profile = Annotated[str | None, Field(description="The trouble to cause. Leave it out for no fault.")]
_Levels = Annotated[
    dict[str, float] | None,
    Field(description='A declared level for each ladder of the profile, such as {"0.times": 2}.'),
]


def server_for(frozen: FrozenCampaign, queue: RequestQueue) -> MCPServer[None]:
    server: MCPServer[None] = MCPServer(
        "hardknock-chaos", instructions=_INSTRUCTIONS, version=__version__, log_level="ERROR"
    )
    # The SDK traces every message, for whatever exporter the environment may have set up.
    server.middleware[:] = [each for each in server.middleware if "Telemetry" not in type(each).__name__]

    def tool(function: Callable[..., Answer], annotations: ToolAnnotations | None = None) -> None:
        server.add_tool(_hiding_errors()(function), annotations=annotations)

    reading = partial(tool, annotations=ToolAnnotations(read_only_hint=True))

    @reading
    def describe_campaign() -> Answer:
        """The agents, tasks, profiles and levels that may be requested, and what is left of the limits.
        Levels that are durations are in milliseconds."""
        left = {"trials": queue.left.trials, "seconds": int(queue.left.duration), "cost": queue.left.cost}
        return knowledge.outline(frozen.campaign) | {"left": left}

    @reading
    def read_envelope() -> Answer:
        """How much of each kind of trouble each agent can take, from the campaign's newest sound run."""
        return read_evidence(partial(knowledge.newest_envelopes, frozen))

    @reading
    def find_lessons(query: str = "", limit: Annotated[int, Field(ge=1, le=100)] = 10) -> Answer:
        """Lessons and reflexes (recoveries) for an error message or a situation, best first; with no query,
        all. Only a `supported` reflex is proven. `stale` means that the agent, its model or
        the task's checks have changed."""
        return read_evidence(partial(knowledge.learned, frozen, query, limit))

    @tool
    def request_trial(
        agent: _Name = None, task: _Name = None, profile: _Profile = None, levels: _Levels = None
    ) -> Answer:
        """Run an agent once under a profile, after its controls. Returns an id for fetch_result at once."""
        return {"id": queue.submit(question_of(frozen.campaign, agent, task, profile, levels or {}))}

    @tool
    def request_experiment(
        patch: Annotated[str, Field(description="A unified diff, with paths from the workspace's root.")],
        agent: _Name = None,
        task: _Name = None,
        profile: _Profile = None,
        levels: _Levels = None,
    ) -> Answer:
        """Test a patch in pairs of trials with and without it: with no fault, and under the profile.
        It takes tens of trials. Returns an id for fetch_result at once."""
        question = question_of(frozen.campaign, agent, task, profile, levels or {})
        return {"id": queue.submit(question, checked_patch(patch, question, frozen))}

    @reading
    def fetch_result(id: str, wait_seconds: Annotated[float, Field(ge=0, le=50)] = 0) -> Answer:
        """A request's `state` (queued, running, done, refused or failed) and, once done, its result."""
        return {"id": id, **queue.fetch(id, wait_seconds)}

    return server


@contextmanager
def _hiding_errors() -> Iterator[None]:
    """Only a refusal's words reach the caller, since any other error may quote a grader."""
    try:
        yield
    except RefusalError as refusal:
        raise ToolError(f"{refusal.cause} {refusal.fix}") from None
    except Exception as error:
        logging.getLogger(__name__).error("A tool failed: %r", error)
        raise ToolError("The bridge could not do that. The reason is in its log.") from None
