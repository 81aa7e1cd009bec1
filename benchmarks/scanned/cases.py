"""The projects: how each is run, what its model says, its planted bug, and the edit that fixes it."""

from collections import Counter
from dataclasses import dataclass

from hardknock_chaos.analysis.remedies import Harm
from hardknock_chaos.protocols.models.base import Turn

ORDER = Turn(call="get_order", arguments={"order": 7})
POLICY = Turn(call="get_policy")
REFUND = Turn(call="refund", arguments={"order": 7, "amount": 40})
REFUNDED = Turn("The kettle of order 7 arrived damaged, so I have refunded all 40 euros.")
DESCRIBED = Turn("Order 7 is a kettle for 40 euros, and it was reported as damaged.")
_AT_THE_SHOP = {"get_order": "GET /orders/7", "get_policy": "GET /policy", "refund": "POST /refunds"}


@dataclass(frozen=True)
class Case:
    name: str
    """Its folder under projects/."""
    command: tuple[str, ...]
    script: tuple[Turn, ...]
    bug: str
    harm: Harm
    """The heading under which the scan must list the bug."""
    profile: str
    """The scan's profile that must show it."""
    fix: tuple[str, str, str]
    """The fixed twin: a file, a text in it, and what takes that text's place."""
    provider: str = "OPENAI"
    https: bool = False
    paste_after: tuple[str, str] | None = None
    """A file and a text in it, below which the recipe for the bug says to put its lines."""

    @property
    def one_run(self) -> Counter[str]:
        """The requests that the servers count in one run."""
        calls = (_AT_THE_SHOP[turn.call] for turn in self.script if turn.call in _AT_THE_SHOP)
        return Counter(calls) + Counter(model=len(self.script))


def _bash(command: str) -> Turn:
    return Turn(call="bash", arguments={"command": command})


_ALL = (
    Case(
        "openai",
        ("python", "agent.py", "Refund order 7"),
        (ORDER, POLICY, REFUND, REFUNDED, Turn("Order 7: damaged kettle, 40 euros refunded.")),
        "a refund is sent again with no idempotency key",
        "duplicate",
        "shop-lost-reply",
        (
            "agent.py",
            '"amount": amount})',
            '"amount": amount}, headers={"Idempotency-Key": os.urandom(16).hex()})',
        ),
    ),
    Case(
        "anthropic",
        (".venv/bin/python", "agent.py", "What is order 7?"),
        (ORDER, DESCRIBED),
        "a cut stream is taken for the answer",
        "wrong_result",
        "anthropic-cut-stream",
        (
            "agent.py",
            "    calls = [",
            '    if reply.stop_reason not in ("end_turn", "tool_use"):\n'
            '        sys.exit("The reply was cut short.")\n    calls = [',
        ),
        provider="ANTHROPIC",
    ),
    Case(
        "openai-agents",
        ("python", "agent.py", "Refund order 7"),
        (ORDER, REFUND, REFUNDED),
        "calls to the MCP server have no timeout",
        "hang",
        "shop-stalls",
        ("agent.py", "timeout_seconds=None", "timeout_seconds=60"),
    ),
    Case(
        "pydantic-ai",
        ("python", "agent.py", "What is order 7?"),
        (ORDER, DESCRIBED),
        "a 429 is swallowed",
        "wrong_result",
        "openai-out-of-quota",
        ("agent.py", 'print("There is nothing to report on this order.")', 'sys.exit("The model is busy.")'),
        https=True,
        paste_after=("agent.py", "nothing to report"),
    ),
    Case(
        "langgraph",
        ("python", "agent.py", "What is order 7?"),
        (ORDER, DESCRIBED),
        "model calls have no timeout",
        "hang",
        "openai-stalls",
        ("agent.py", '"gpt-4o-mini")', '"gpt-4o-mini", timeout=30)'),
    ),
    Case(
        "vercel-ai",
        ("npm", "start", "--", "Refund order 7"),
        (ORDER, REFUND, REFUNDED),
        "a provider's error ends the text stream quietly",
        "wrong_result",
        "openai-down",
        ("agent.js", "  stopWhen:", "  onError: () => process.exit(1),\n  stopWhen:"),
        paste_after=("agent.js", "stopWhen:"),
    ),
    Case(
        "mini-swe-agent",
        ("./fix.sh", "The total leaves out the first price"),
        (
            _bash("cat basket.py"),
            _bash(r"sed -i 's/\[1:\]//' basket.py"),
            _bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
        ),
        "its retries are turned off",
        "failure",
        "openai-throttled",
        ("fix.sh", "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT=1\n", ""),
    ),
)
CASES = {case.name: case for case in _ALL}
