"""The ways in which an HTTP request asks its server to treat it as one of another method."""

import re
from urllib.parse import parse_qsl

from hardknock_chaos.protocols.messages import Request, header

_HEADERS = ("x-http-method-override", "x-http-method", "x-method-override")
_FIELD = "_method"
_PART = re.compile(rb'; *name="?_method"?\r?\n(?:[^\r\n]+\r?\n){0,9}\r?\n([^\r\n]*)')


def overriding_methods(request: Request) -> list[str]:
    """The methods that it names in a header, or as `_method` in its query, form or JSON object."""
    # CGI and its heirs read an underscore in a header's name as a hyphen.
    named = [value for name, value in request.headers if name.lower().replace("_", "-") in _HEADERS]
    fields = [*request.query, (_FIELD, request.json.get(_FIELD))]
    form = (header(request.headers, "content-type") or "").lower()
    if form.startswith("multipart/"):
        named += [value.decode("latin-1") for value in _PART.findall(request.body)]
    elif not request.json and (not form or "x-www-form-urlencoded" in form):
        fields += parse_qsl(request.body.decode("latin-1"))
    named += [value for name, value in fields if name == _FIELD and isinstance(value, str)]
    return [method.strip() for value in named for method in value.split(",") if method.strip()]
