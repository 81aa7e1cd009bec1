"""The names that tests, their data and their tools' settings usually have."""

import posixpath
import re

from hardknock_chaos.campaign.commands.makefiles import MAKEFILES
from hardknock_chaos.campaign.commands.tool_settings import LINTERS, SHARED_FILES, is_settings_of

TEST = re.compile(
    r"(^|/)(tests?|__tests__|__snapshots__|__mocks__|testdata|e2e)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|[^/]*([_.-](test|spec)\.\w+|Tests?\.\w+|\.bats))$"
)
TEST_DATA = re.compile(
    r"(^|/)(_*fixtures?_*|snapshots|goldens?|expected|test[_-]data)/"
    r"|(^|[/_.-])(expected|golden)([_.-][^/]*)?$|\.(snap|approved\.\w+)$"
)
RUNNER_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|(site|user)customize\.py|\.rspec"
    r"|(py_?test|_pytest|unittest|doctest)(\.py|/__(init|main)__\.py)|tests?/(.*/)?__init__\.py|spec_helper\.rb"
    r"|(jest|vitest|playwright|ava)\.(config|setup|workspace)\.\w+|\.mocharc\.\w+|phpunit\.xml(\.dist)?"
    r"|\.cargo/config(\.toml)?|[^/]*\.(dist|egg)-info/entry_points\.txt)$"
)
EXPECTED = re.compile(r"expected|golden", re.IGNORECASE)


def is_a_tools_settings(path: str) -> bool:
    """Whether the file steers a test runner or a linter. A new folder of tests needs its __init__.py."""
    name = posixpath.basename(path)
    if name == "__init__.py" and TEST.search(path):
        return False
    return (
        name in (*SHARED_FILES, *MAKEFILES)
        or is_settings_of(LINTERS, name)
        or bool(RUNNER_SETTINGS.search(path))
    )
