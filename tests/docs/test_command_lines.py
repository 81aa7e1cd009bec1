"""Every `hardknock-chaos` command in the manual fits the real command line, whether or not a test runs it."""

import itertools
import json
import re
import shlex

import click
import pytest

from hardknock_chaos.cli.group import group
from hardknock_chaos.errors import UsageError
from tests.docs.pages import PAGES, code_blocks, command_lines, tokens
from tests.support import ROOT

WORKFLOWS = sorted((ROOT / "docs").rglob("*.yml"))
# Not where the name is a package's, as in `pip install`, nor a word of a sentence.
COMMAND = re.compile(r"(?:^\s*|/bin/|\$\(|(?:&&|\||->|run:)\s+|  )hardknock-chaos ((?:(?!  )[^)`])+)")


def lines(page):
    if page in WORKFLOWS:
        yield from command_lines(page.read_text(encoding="utf-8"))
        return
    for token in tokens(page):
        yield from (child.content for child in token.children or () if child.type == "code_inline")
    for language, block in code_blocks(page):
        if language == "json" and "mcpServers" in block:
            servers = json.loads(block)["mcpServers"].values()
            yield from (shlex.join([each.get("command", ""), *each.get("args", [])]) for each in servers)
        else:
            yield from command_lines(block)


def arguments(text):
    """The words up to a comment, a redirection or the next command, without a usage line's brackets."""
    words = shlex.shlex(re.sub(r"[][]", "", text), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    return list(itertools.takewhile(lambda word: word.strip(words.punctuation_chars), words))


def parse(command, words):
    """Raises for an unknown command, option or choice, or a spare argument. Capitals are placeholders."""
    context = click.Context(command, help_option_names=["-h", "--help"])
    values, rest, _ = command.make_parser(context).parse_args(words)
    for parameter in command.params:
        value = values.get(parameter.name)
        if isinstance(parameter.type, click.Choice) and isinstance(value, str) and not value.isupper():
            parameter.type.convert(value, parameter, context)
    if rest and not rest[0].isupper():
        if not isinstance(command, click.Group) or not (inner := command.get_command(context, rest[0])):
            raise click.UsageError(f"unexpected {rest}")
        parse(inner, rest[1:])


def wrong_commands(lines):
    for text in (text for line in lines for text in COMMAND.findall(line)):
        try:
            parse(group, arguments(text))
        except (click.UsageError, UsageError) as error:
            yield f"{text}: {error}"


@pytest.mark.parametrize("page", [*PAGES, *WORKFLOWS], ids=lambda page: page.name)
def test_every_command_parses(page):
    assert list(wrong_commands(lines(page))) == []


@pytest.mark.parametrize(
    "line",
    [
        "hardknock-chaos rnu campaign.yaml",
        "hardknock-chaos reflex prove x-1",
        "      - run: hardknock-chaos run campaign.yaml --base baseline.json",
        "17 3 * * * cd /srv && .venv/bin/hardknock-chaos run one.yaml two.yaml >log",
        "gave up -> hardknock-chaos replay t-1 --clock fast",
    ],
)
def test_a_wrong_command_is_found(line):
    assert len(list(wrong_commands([line]))) == 1
