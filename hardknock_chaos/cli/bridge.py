"""The `bridge` command."""

from importlib.util import find_spec
from pathlib import Path

import click

from hardknock_chaos.cli.output import ANY_PATH, tell
from hardknock_chaos.errors import UsageError


@click.command("bridge")
@click.argument("campaign", type=ANY_PATH)
@click.option("--http", is_flag=True, help="Listen on 127.0.0.1, in place of stdio.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="[default: a free one]")
@click.option(
    "--token-file",
    type=ANY_PATH,
    metavar="FILE",
    help="Holds the bearer token, and is made if missing.  [default: bridge-token in the evidence folder]",
)
@click.option(
    "--trust-patches",
    is_flag=True,
    help="For a caller who could run your code anyway: its patches need no sandbox, "
    "and it is told the failed checks and the errors.",
)
def command(
    campaign: Path, http: bool, port: int | None, token_file: Path | None, trust_patches: bool
) -> None:
    """Serve a campaign's evidence and trials to agents, over MCP."""
    if not http and (port is not None or token_file):
        raise UsageError("--port and --token-file have no effect on stdio", "Add --http, or leave them out.")
    if not (find_spec("mcp") and find_spec("mcp.server.mcpserver")):
        raise UsageError(
            "the bridge needs the MCP SDK, version 2",
            "Install it with: pip install 'hardknock-chaos[bridge]'",
        )
    from hardknock_chaos.bridge.serving import serve_http, serve_stdio
    from hardknock_chaos.campaign.loading.loader import load_campaign

    if http:
        serve_http(load_campaign(campaign), port or 0, token_file, tell, is_trusted=trust_patches)
    else:
        serve_stdio(load_campaign(campaign), is_trusted=trust_patches)
