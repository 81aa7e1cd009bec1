"""Every kind of fault. The campaign schema and the reference page follow from this list."""

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.drift import Drift
from hardknock_chaos.faults.drop_tool import DropTool
from hardknock_chaos.faults.http_error import HttpError
from hardknock_chaos.faults.kill_agent import KillAgent
from hardknock_chaos.faults.latency import Latency
from hardknock_chaos.faults.rate_limit import RateLimit
from hardknock_chaos.faults.stale_credentials import StaleCredentials

_FAULTS: tuple[type[Fault], ...] = (
    Latency,
    RateLimit,
    StaleCredentials,
    DropTool,
    HttpError,
    Drift,
    KillAgent,
)

FAULTS: dict[str, type[Fault]] = {fault.model_fields["kind"].default: fault for fault in _FAULTS}
