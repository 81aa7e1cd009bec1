import pytest

from tests.reports.html.browser import launched, obstacle


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request):
    """Each browser in turn. A test may name its own as `NAME` or `NAME-dark`, by indirect parameters."""
    name, _, scheme = request.param.partition("-")
    if why := obstacle(name):
        pytest.skip(why)
    with launched(name, scheme or "light") as browser:
        yield browser
