"""What each kind of service puts on the wire. No I/O.

Every transport turns what it receives into a `Request`, and gets a status, headers and a body back, so
an MCP message on stdio and an HTTP request look the same to a fault. A `Dialect` knows one protocol: it
reads requests and replies, and writes errors in the provider's own shape and words.
"""
