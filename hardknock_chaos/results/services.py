"""What a scan found that the agent calls."""

from hardknock_chaos.results.base import Record


class FoundService(Record):
    """A service that the agent called in the run that a scan recorded."""

    name: str
    """Its name in the campaign that the scan wrote."""
    form: str
    """The key that says what it is, such as `url` or `stdio`."""
    address: str
    """Its URL, or its command."""
    protocol: str | None = None
    calls: int = 0
    writes: int = 0
    """How many of the calls were not known to be safe to repeat."""
    found_by: str = ""
    """A few words, such as "OPENAI_BASE_URL", ".mcp.json" or "hard-coded"."""
