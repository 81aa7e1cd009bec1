"""The manual's links lead somewhere, its campaigns load, and it names every command and option."""

import re

import click
import pytest
import yaml

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.cli.group import group
from tests.docs.pages import GUIDES, PAGES, code_blocks, tokens
from tests.support import ROOT

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# What an excerpt of a campaign leaves to the reader.
SURROUNDINGS = {
    "agent": "agent: {command: my-agent}\n",
    "services": "services: {llm: {url: 'http://127.0.0.1:8000'}}\n",
}
FAULT_SURROUNDINGS = "services: {llm: {script: [{say: Hi}]}, tools: {stdio: tools}}\nprofiles:\n  example:\n"


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and "://" not in target:
                yield target


def anchors(page):
    parsed = tokens(page)
    titles = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@every_page
def test_every_link_resolves(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def linked_from(page):
    return {(page.parent / link.partition("#")[0]).resolve() for link in links(page)}


def test_the_readme_links_to_the_index_and_the_index_to_every_page():
    readme, index = ROOT / "README.md", ROOT / "docs/README.md"
    assert index in linked_from(readme)
    assert set(PAGES) - linked_from(index) - {readme, index} == set()


def campaigns(page):
    return [completed(block) for language, block in code_blocks(page) if language == "yaml"]


def completed(excerpt):
    if excerpt.startswith("faults:"):
        excerpt = FAULT_SURROUNDINGS + re.sub(r"(?m)^", "    ", excerpt).rstrip(" ")
    keys = yaml.safe_load(excerpt).keys()
    return excerpt + "".join(text for key, text in SURROUNDINGS.items() if not keys & {key, f"{key}s"})


# The guides' campaigns are run by test_guides.py, and the plugin's by tests/plugins/.
NOT_RUN = [page for page in PAGES if page not in GUIDES and page.name != "plugins.md"]


@pytest.mark.parametrize(
    "text", [pytest.param(text, id=page.name) for page in NOT_RUN for text in campaigns(page)]
)
def test_every_campaign_loads(text, lab, monkeypatch):
    for name in ("OPENAI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "dummy")
    for name in ("agent.py", "prompts/system.txt", "upgrade.patch"):
        lab.write(name, "")
    lab.write("tickets.jsonl", '{"ticket": 7, "question": "Who?", "answer": "Me"}')
    lab.write(".mcp.json", '{"mcpServers": {"github": {"command": "server"}}}')
    assert load_campaign(lab.campaign(text)).agents


def commands(group=group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_the_table_of_commands_has_exactly_the_real_commands_and_options():
    table = (ROOT / "docs/reference/commands.md").read_text().partition("\n## ")[0]
    usages = re.findall(r"^\| `([a-z]+(?: [a-z]+)?)\b(.*?)` \|", table, re.M)
    documented = {}
    for name, rest in usages:
        documented.setdefault(name, set()).update(re.findall(r"--[a-z-]+", rest))
    real = {
        name: {flag for option in command.params for flag in option.opts if flag.startswith("--")}
        for name, command in commands()
    }
    assert documented == {name: flags - {"--json"} for name, flags in real.items()}
    without_json = re.search(r"Every command but (.*) takes `--json`", table)[1]
    assert set(re.findall(r"`(\w+)`", without_json)) == {name for name in real if "--json" not in real[name]}
