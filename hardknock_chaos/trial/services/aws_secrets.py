"""The secret keys with which an agent may sign its requests to AWS. Nothing is asked of the network."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign

_NAME = re.compile(r"SECRET_?(?:ACCESS_?)?KEY|AWS.*SECRET", re.IGNORECASE)
_IN_A_FILE = re.compile(r"^\s*aws_secret_access_key\s*=\s*(\S+)", re.IGNORECASE | re.MULTILINE)


def aws_secrets(campaign: Campaign, *, is_guarded: bool) -> Iterator[str]:
    """The likeliest come first. The user's own file counts only under `guard`: a trial has another home."""
    sections = (campaign.agents, campaign.candidates, campaign.tasks, campaign.services)
    of_hosts = [each.host.variables for each in campaign.host_users]
    for variables in (*of_hosts, *(owner.env for section in sections for owner in section.values())):
        yield from (value for name, value in variables.items() if _NAME.search(name) and value.isascii())
    for agent in campaign.agents.values():
        for text in agent.home_files.values():
            yield from _IN_A_FILE.findall(text)
    if file := os.environ.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials" if is_guarded else ""):
        with suppress(OSError):
            yield from _IN_A_FILE.findall(Path(file).expanduser().read_text("ascii", errors="ignore"))
