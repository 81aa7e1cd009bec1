"""Every kind of fault. The campaign schema and the reference page follow from this list."""

from collections.abc import Iterable, Mapping
from typing import Any

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.corrupt import Corrupt
from hardknock_chaos.faults.cut_stream import CutStream
from hardknock_chaos.faults.drift import Drift
from hardknock_chaos.faults.drop_tool import DropTool
from hardknock_chaos.faults.expire_session import ExpireSession
from hardknock_chaos.faults.http_error import HttpError
from hardknock_chaos.faults.kill_agent import KillAgent
from hardknock_chaos.faults.latency import Latency
from hardknock_chaos.faults.lost_reply import LostReply
from hardknock_chaos.faults.network import Network
from hardknock_chaos.faults.rate_limit import RateLimit
from hardknock_chaos.faults.stale_credentials import StaleCredentials
from hardknock_chaos.faults.stall import Stall
from hardknock_chaos.faults.tool_error import ToolError

_FAULTS: tuple[type[Fault], ...] = (
    Latency,
    RateLimit,
    StaleCredentials,
    DropTool,
    HttpError,
    CutStream,
    Stall,
    LostReply,
    Corrupt,
    ToolError,
    ExpireSession,
    Network,
    Drift,
    KillAgent,
)

FAULTS: dict[str, type[Fault]] = {fault.model_fields["kind"].default: fault for fault in _FAULTS}


def faults_from(stored: Iterable[Mapping[str, Any]]) -> tuple[Fault, ...]:
    """The inverse of `Fault.settings`."""
    return tuple(FAULTS[settings["kind"]].model_validate(settings) for settings in stored)
