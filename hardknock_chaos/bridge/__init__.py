"""An MCP server through which agents read the evidence and ask for trials. Its callers are not trusted."""
