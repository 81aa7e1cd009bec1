import pytest

from tests.dojo.repositories import make_repository


@pytest.fixture
def private_home(tmp_path, monkeypatch):
    """A home and a cache of the test's own."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the cache"))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def repo(tmp_path, private_home):
    return make_repository(
        tmp_path / "repo",
        {
            ".gitignore": "__pycache__/\ndist/\ndeps/\n*.log\n",
            "app.py": "price = 1\n",
            "lib/long.txt": "".join(f"line {number}\n" for number in range(40)),
            "tests/test_open.py": "open\n",
            "tests/secret/grader.py": "the answer is 42\n",
        },
    )
