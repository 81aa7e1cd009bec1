"""Each client's file: what is read from it, what the agent is shown, and what counts as a key."""

import json
import tomllib
from pathlib import Path

import pytest

from hardknock_chaos.campaign.mcp_config import USUAL_FILES, ConfigFile, servers_in
from hardknock_chaos.campaign.mcp_config.keys import keys_in
from hardknock_chaos.campaign.mcp_config.placeholders import Filler
from hardknock_chaos.campaign.mcp_config.rewriting import pointed_at
from hardknock_chaos.errors import UsageError

URL = "https://crm.example/mcp"
FILES = {
    ".mcp.json": """{"mcpServers": {
        "files": {"command": "serve", "args": ["${DIR:-docs}", "$PLAIN"], "env": {"PORT": 80, "T": "${T}"}},
        "crm": {"type": "http", "url": "https://${HOST}/mcp"}}}""",
    "plugin/.mcp.json": """{"files": {"command": "serve docs"}, "crm": {"url": "https://crm.example/mcp"}}""",
    ".vscode/mcp.json": """\ufeff{ // a comment
        "inputs": [{"id": "crm-host", "type": "promptString"}, {"id": "dir", "default": "docs"}],
        "servers": {
            "files": {"command": "serve", "args": ["${workspaceFolder}/${input:dir}", "${env:NONE}",],
                "envFile": ".env"},
            /* another */ "crm": {"url": "https://${input:crm-host}/mcp"},
        }}""",
    "mcp_config.json": """{"mcpServers": {"off": {"command": "x", "disabled": true},
        "files": {"command": "serve", "args": ["${env:T}"]}, "crm": {"serverUrl": "https://${env:HOST}/mcp"}}}""",
    "cline_mcp_settings.json": """{"mcpServers": {
        "files": {"command": "serve", "transportType": "stdio", "disabled": false, "autoApprove": ["read"]},
        "crm": {"type": "streamableHttp", "url": "https://crm.example/mcp"}}}""",
    ".gemini/settings.json": """{"theme": "dark", "mcp": {"excluded": ["off"]}, "mcpServers": {
        "off": {"command": "x"}, "files": {"command": "serve", "args": ["$T"]}, "crm": {"httpUrl": "https://$HOST/mcp"}}}""",
    "opencode.jsonc": """{"model": "m", "mcp": {"off": {"type": "local", "command": ["x"], "enabled": false},
        "files": {"type": "local", "command": ["serve", "{env:T}", "${T}"], "environment": {"A": "b"}},
        "crm": {"type": "remote", "url": "https://{env:HOST}/mcp"}}}""",
    "opencode.json": """{"mcp": {"servers": {
        "files": {"type": "local", "command": ["serve"]}, "crm": {"type": "remote", "url": "https://crm.example/mcp"}}}}""",
    ".codex/config.toml": """model = "m"
        [mcp_servers.off]
        command = "x"
        enabled = false
        [mcp_servers.files]
        command = "serve"
        args = ["${T}"]
        env_vars = ["T"]
        [mcp_servers.crm]
        url = "https://crm.example/mcp"
        bearer_token_env_var = "CRM_TOKEN"
        """,
}
COMMANDS = {
    ".mcp.json": ["serve", "docs", "$PLAIN"],
    "plugin/.mcp.json": ["serve docs"],
    ".vscode/mcp.json": ["serve", "/project/docs", ""],
    "mcp_config.json": ["serve", "t"],
    ".gemini/settings.json": ["serve", "t"],
    "opencode.jsonc": ["serve", "t", "${T}"],
    ".codex/config.toml": ["serve", "${T}"],
}


def paths_in(value, path=()):
    if not isinstance(value, dict):
        return {path}
    return {path}.union(*(paths_in(item, (*path, key)) for key, item in value.items()))


@pytest.mark.parametrize("name", FILES)
def test_the_servers_are_read_with_the_clients_own_variables(lab, name):
    file = ConfigFile.read(lab.write(name, FILES[name]))
    variables = {"T": "t", "PLAIN": "no", "HOST": "crm.example", "CRM_HOST": "crm.example"}
    fill = Filler(file.client, variables, Path("/project"), file.input_defaults)
    files, crm = file.servers
    assert (files.name, crm.name, fill(crm.url)) == ("files", "crm", URL)
    assert list(map(fill, files.command)) == COMMANDS.get(name, ["serve"])
    assert name in USUAL_FILES or name.startswith("plugin")


@pytest.mark.parametrize("name", FILES)
def test_the_copy_leads_to_the_gateway_and_gains_no_key(lab, name):
    file = ConfigFile.read(lab.write(name, FILES[name]))
    text = pointed_at(file, {"files": "/shim", "crm": "http://127.0.0.1:9/mcp"}, "/project", str)
    copy = ConfigFile(file.path, tomllib.loads(text) if file.is_toml else json.loads(text))
    files, crm = copy.servers
    assert (files.command, files.env, files.env_file, crm.url) == (
        ("/shim",),
        {},
        None,
        "http://127.0.0.1:9/mcp",
    )
    assert paths_in(copy.document) <= paths_in(file.document)
    assert all(copy.document[key] == each for key, each in file.document.items() if key in ("model", "theme"))


def test_a_file_of_other_settings_has_no_server(lab):
    assert servers_in(lab.write(".gemini/settings.json", '{"mcp": {"excluded": []}, "theme": "dark"}')) == []


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (
            "a.json",
            '{"mcpServers": {\n"a": {"command": "x" "args": ["hush-hush"]}}}',
            r"a.json:2: this is not JSON",
        ),
        ("a.toml", "[mcp_servers.a]\ncommand = hush-hush", r"a.toml:2: this is not TOML"),
        ("a.json", '["hush-hush"]', "holds no object"),
        ("a.json", '{"mcpServers": ["hush-hush"]}', "`mcpServers` is not an object"),
        ("a.json", '{"mcpServers": {"a": {"cmd": "hush-hush"}}}', "'a' has neither a `command` nor a `url`"),
        ("a.json", '{"mcpServers": {"a": {"command": "x", "args": "hush-hush"}}}', "are not a list"),
        ("a.json", '{"mcpServers": {"a": {"command": "x", "env": {"A": ["hush-hush"]}}}}', "is not text"),
    ],
)
def test_a_bad_file_is_explained_and_not_quoted(lab, name, text, said):
    with pytest.raises(UsageError, match=said) as raised:
        servers_in(lab.write(name, text))
    assert name in raised.value.cause
    assert raised.value.fix
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"SLACK_BOT_TOKEN": "KEY"}},
        {"env": {"DATABASE": "postgres://app:KEY@db/main"}},
        {"env": {"OPENAPI_MCP_HEADERS": '{"Authorization": "Bearer KEY"}'}},
        {"headers": {"Authorization": "Bearer KEY"}},
        {"headers": {"X-Api-Key": "KEY"}},
        {"args": ["--api-key", "KEY"]},
        {"args": ["--access-token=KEY"]},
        {"args": ["run", "-e", "GITHUB_TOKEN=KEY"]},
        {"args": ["mcp-remote", URL, "--header", "Authorization: Bearer KEY"]},
        {"args": ["mcp-remote", f"{URL}?tavilyApiKey=KEY"]},
        {"url": "https://crm.example/s/KEY0a1b2c3d4e5f/mcp"},
    ],
)
def test_a_key_is_found_wherever_it_is_written(entry):
    [found] = set(keys_in(json.loads(json.dumps(entry).replace("KEY", "q7Zr2mXv91Lp"))))
    assert found.removesuffix("0a1b2c3d4e5f") == "q7Zr2mXv91Lp"


def test_settings_and_variables_are_no_keys():
    entry = {
        "args": ["-y", "@modelcontextprotocol/server-filesystem", "--key-file", "./id", "-e", "GITHUB_TOKEN"],
        "env": {"NODE_ENV": "production", "MAX_TOKENS": "4096", "API_KEY": "${API_KEY}", "TOKEN": ""},
        "headers": {"Authorization": "Bearer ${input:token}", "X-Region": "europe-west"},
        "url": "https://mcp.supabase.com/mcp?project_ref=abcdefghijklmnopqrst&read_only=true",
        "bearer_token_env_var": "CRM_TOKEN",
    }
    assert keys_in(entry) == []
