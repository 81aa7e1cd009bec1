"""Reading and rewriting .env files."""

import io

import pytest
from dotenv import dotenv_values

from hardknock_chaos.campaign.model.env_files import load_env_file, read_env_file
from hardknock_chaos.errors import CampaignError

LINES = [
    *((line, "1", "1") for line in ("export A=1", "A = 1", 'A="1"', "A='1'", "A=1 # note", "\ufeffA=1\r")),
    ('A="x # y"', "x # y", "x # y"),
    ("A=k==", "k==", "k=="),
    ("A=one two", "one two", "one two"),
    ("A=\nC=2", "", ""),
    ('A="x\ny\\nz"', "x\ny\nz", "x\ny\nz"),
    ("A='x\\ny'", "x\\ny", "x\\ny"),
    ("A=0\nno assignment\nA=1", "1", "1"),
    ("A=x#y", "x#y", "x"),
    ('A="say \\"hi\\""', 'say "hi"', 'say \\"hi\\"'),
    ("B=2\nA=${B}${UNSET_NAME:-d}$B", "2d$B", "${B}${UNSET_NAME:-d}$B"),
]


@pytest.mark.parametrize(("text", "in_python", "in_node"), LINES)
def test_a_line_is_read_as_each_dotenv_reads_it(tmp_path, text, in_python, in_node):
    (path := tmp_path / ".env").write_bytes(f"{text}\n".encode())
    assert read_env_file(path)["A"] == in_python
    assert load_env_file(path, for_node=True).values["A"] == in_node


@pytest.mark.parametrize(
    ("command", "package", "value"),
    [
        ("node agent.js", False, "x"),
        ("[npx, tsx, a.ts, fix b.py]", False, "x"),
        ("./run.sh", True, "x"),
        ("./run.sh", False, "x#y"),
        ("python agent.py 'fix node'", True, "x#y"),
    ],
)
def test_an_agent_gets_the_reading_of_its_own_language(load, tmp_path, command, package, value):
    (tmp_path / ".env").write_text("A=x#y\n")
    if package:
        (tmp_path / "package.json").write_text("{}")
    agent = load(f"agent:\n  command: {command}\n  env_file: .env").agents["agent"]
    assert agent.from_host() == {"A": value}


def test_a_rewritten_file_keeps_its_other_lines(tmp_path, monkeypatch):
    (path := tmp_path / ".env").write_text("# note\nA=old\nexport B = 'b' # why\nA=older\nC=${B}/c\nK=key")
    monkeypatch.setenv("K", "of the environment")
    text = load_env_file(path).text({"A": "it's \\ new", "K": None})
    assert "old" not in text
    assert "# note\n" in text
    assert "export B = 'b' # why\n" in text
    wanted = {"A": "it's \\ new", "B": "b", "C": "b/c", "K": "of the environment"}
    assert dotenv_values(stream=io.StringIO(text)) == wanted


def test_only_a_variable_that_is_passed_wins_over_the_file(load, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("A=file\nB=file\nC=file\nSHOP=http://127.0.0.1:1/v1\nKEY=k\n")
    monkeypatch.setenv("A", "host")
    monkeypatch.setenv("B", "host")
    campaign = load("""
        agent: {command: [x, "${B}"], env_file: .env, pass_env: [A, C]}
        services: {shop: {url: "${SHOP}", auth: {secret_env: KEY}}}
    """)
    assert [campaign.agents["agent"].from_host()[name] for name in "ABC"] == ["host", "file", "file"]
    shop = campaign.services["shop"]
    assert (shop.resolved_address(), shop.real_secret()) == ("http://127.0.0.1:1/v1", "k")
    assert "127.0.0.1" not in repr(campaign) + campaign.model_dump_json()


@pytest.mark.parametrize(("content", "said"), [(None, "No such file"), ("A=1".encode("utf-16"), "UTF-8")])
def test_a_file_that_cannot_be_read_is_refused(load, tmp_path, content, said):
    if content:
        (tmp_path / ".env").write_bytes(content)
    with pytest.raises(CampaignError, match=said):
        load("agent: {command: x, env_file: .env}")
