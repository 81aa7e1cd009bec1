"""The shop's API as an MCP server."""

import os

import httpx
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("shop")
shop = httpx.Client(
    base_url=os.environ["SHOP_URL"], headers={"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"}
)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_order(order: int) -> str:
    """Look up an order."""
    return shop.get(f"/orders/{order}").raise_for_status().text


@server.tool()
def refund(order: int, amount: int) -> str:
    """Pay an amount back."""
    return shop.post("/refunds", json={"order": order, "amount": amount}).raise_for_status().text


server.run()
