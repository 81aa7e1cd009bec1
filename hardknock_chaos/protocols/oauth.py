"""The secrets in an OAuth request or reply, as a form or as JSON."""

import re
from urllib.parse import unquote_plus

from hardknock_chaos.protocols.messages import parse_json

MAX_OAUTH_BYTES = 16 * 1024
_HINT = re.compile(rb'_(?:token|secret)["=]')  # far quicker to look for than a whole field
_FIELD = re.compile(
    rb'(?:(?:access|refresh|id)_token|client_secret)(?:"\s*:\s*"((?:[^"\\]|\\.)+)|=([^"&\s\\]+))'
)


def tokens_in(body: bytes) -> list[str]:
    """The tokens and client secrets in a body, each as it is spelt there and also decoded."""
    if len(body) > MAX_OAUTH_BYTES or not _HINT.search(body):
        return []
    found = []
    for in_json, in_form in _FIELD.findall(body):
        spelt = (in_json or in_form).decode("latin-1")
        decoded = parse_json(b'"%b"' % in_json) if in_json else unquote_plus(spelt)
        found += [spelt] if decoded in (None, spelt) else [spelt, decoded]
    return found
