import pytest

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.method_override import overriding_methods

FORM, MULTIPART = (
    {"Content-Type": "application/x-www-form-urlencoded"},
    {"Content-Type": "multipart/form-data"},
)
PART = b'--b\r\nContent-Disposition: form-data; name="%b"\r\n\r\nDELETE\r\n--b--'


@pytest.mark.parametrize(
    ("target", "headers", "body", "overrides"),
    [
        ("/", {"X-HTTP-Method-Override": "DELETE"}, b"", True),
        ("/", {"x-http-method": " DELETE,"}, b"", True),
        ("/", {"X_Method_Override": "DELETE"}, b"", True),
        ("/?a=1&%5Fmethod=DELETE", {}, b"", True),
        ("/", FORM, b"a=\xff&_method=DELETE", True),
        ("/", FORM, b'{"_method": "DELETE"}', True),
        ("/", MULTIPART, PART % b"_method", True),
        ("/", MULTIPART, PART % b"payment_method", False),
        ("/?payment_method=DELETE", {"Access-Control-Request-Method": "DELETE"}, b"", False),
        ("/", {"Content-Type": "text/plain"}, b"_method=DELETE", False),
        ("/", FORM, b'{"a": {"_method": "DELETE"}, "b": "&_method=DELETE&", "_method": 1}', False),
    ],
)
def test_where_a_request_names_another_method(target, headers, body, overrides):
    request = Request("POST", target, tuple(headers.items()), body)
    assert overriding_methods(request) == ["DELETE"] * overrides
