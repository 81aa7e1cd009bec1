"""The form in which data reaches the page's scripts."""

import base64
import json
import zlib
from collections.abc import Callable

from hardknock_chaos.reports.model.prose import spans_of
from hardknock_chaos.reports.wording.text import one_line

_CODE_MARK = "\x01"
"""It stands around code. No user's text can hold it, since control characters are spelt out."""

Marker = Callable[[str], str]
"""Finds the code in a sentence: see `prose.marker`."""


def packed(document: object) -> str:
    """Compressed JSON in base64, which cannot close the element around it, whatever an agent printed."""
    return base64.b64encode(zlib.compress(json.dumps(document, separators=(",", ":")).encode(), 4)).decode()


def sentence(text: str) -> str:
    """Text or `Prose` on one line, for `prose` in dom.js."""
    return _CODE_MARK.join(one_line(span.text) for span in spans_of(text))
