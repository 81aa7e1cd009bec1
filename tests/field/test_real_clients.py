"""The campaigns under campaigns/agents/ with the real clients, and only loopback to reach."""

import json
import re
import shutil
import sys

import pytest
import yaml

from benchmarks.field import cells, measure
from hardknock_chaos.campaign.loading.loader import load_campaign
from tests.support import ROOT, envelope, probes

CAMPAIGNS = ROOT / "campaigns" / "agents"
INCOMPLETE = "**exit 0, work incomplete**"
THREE_TRIES = {cells.THROTTLED: "2", cells.REFUSED: "1 try, exit 1", cells.BROKEN: "3 tries, exit 1"}
AN_SDK = {
    **THREE_TRIES,
    cells.OUTAGE: "1 s; last try after N s",
    cells.STALLED: "30 min, 3 tries, exit 1",
    cells.STALLED_STREAM: "10 min, 1 try, exit 1",
}
# The columns that are measured here. Starting a client is what costs, so some have only a few.
CHECKED = {
    "openai": {
        **AN_SDK,
        cells.RETRY_AFTER: "obeys 120 s; fails at once on 121 s",
        cells.CUT: INCOMPLETE,
        cells.ABORTED: "exit 1",
    },
    "openai-node": {
        **AN_SDK,
        cells.RETRY_AFTER: "obeys 130 s",
        cells.CUT: INCOMPLETE,
        cells.ABORTED: "exit 1",
        cells.STALLED: "15 min, 3 tries, exit 1",
        cells.STALLED_STREAM: "5 min, 1 try, exit 1",
    },
    "anthropic": {
        **AN_SDK,
        cells.RETRY_AFTER: "obeys 130 s",
        cells.STALLED_STREAM: "5 min, 1 try, exit 1",
        cells.CUT: f"{INCOMPLETE}; in a tool call: exit 1",
        cells.ABORTED: "exit 1",
    },
    "google-genai": {
        cells.THROTTLED: "0",
        cells.RETRY_AFTER: "fails at once on 3 s",
        cells.REFUSED: "1 try, exit 1",
        cells.BROKEN: "1 try, exit 1",
        cells.CUT: INCOMPLETE,
        cells.ABORTED: "exit 1",
        cells.OUTAGE: "none; 1 try",
        cells.STALLED: "**over 6 h**, 1 try",
        cells.STALLED_STREAM: "**over 6 h**, 1 try",
    },
    "openai-agents": {
        **AN_SDK,
        cells.RETRY_AFTER: "obeys 3 s",
        cells.CUT: "exit 1",
        cells.ABORTED: "exit 1",
    },
    "boto3": {
        cells.RETRY_AFTER: "obeys 5 s; retries after N s on 60 s",
        cells.BROKEN: "3 tries, exit 1",
        cells.CUT: INCOMPLETE,
        cells.STALLED_STREAM: "1 min, 1 try, exit 1",
    },
    "vercel-ai": {
        cells.REFUSED: f"1 try, {INCOMPLETE}",
        cells.BROKEN: f"3 tries, {INCOMPLETE}",
        cells.CUT: INCOMPLETE,
        cells.ABORTED: "exit 1",
    },
    "pydantic-ai": {cells.BROKEN: "3 tries, exit 1", cells.CUT: INCOMPLETE},
    "langgraph": {cells.CUT: INCOMPLETE, cells.STALLED: "**over 6 h**, 1 try"},
    "smolagents": {cells.THROTTLED: "8", cells.BROKEN: "3 tries, exit 1"},
    "mini-swe-agent": {
        cells.RETRY_AFTER: "obeys 3 s; retries after N s on 130 s",
        cells.REFUSED: "1 try, exit 1",
        cells.ABORTED: "recovers",
    },
    "codex": {
        cells.THROTTLED: "0",
        cells.RETRY_AFTER: "if endless: 6 tries, exit 1",
        cells.REFUSED: "6 tries, exit 1",
        cells.BROKEN: "30 tries, exit 1",
        cells.CUT: "survives 5",
        cells.ABORTED: "survives 5",
        cells.OUTAGE: "2 s; last try after N s",
    },
}


@pytest.fixture
def installed():
    if reason := measure.obstacle():
        pytest.skip(reason)
    return {"PATH": measure.PATH}


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("client", cells.CLIENTS, ids=lambda client: client.name)
def test_the_controls_pass_and_the_checked_cells_have_their_known_values(client, installed, tmp_path):
    known = CHECKED[client.name]
    checked = [cell for cell in client.cells if cell.column in known and not cell.takes_minutes]
    row = measure.measure(client, checked, tmp_path)  # raises unless the run is sound

    assert {column: without_pauses(text) for column, text in row.items()} == known


def without_pauses(text):
    """How long a client paused depends on its jitter and on the machine's load."""
    return re.sub(r"after [\d.]+ s", "after N s", text)


@pytest.mark.parametrize("client", cells.CLIENTS, ids=lambda client: client.name)
def test_the_manual_has_every_cell_of_the_pinned_version_and_agrees_with_the_checks(client):
    page = (ROOT / "docs/reference/agents.md").read_text()
    rows = re.findall(rf"(?m)^\| {client.name} ([\d.]+) \| (.*) \|$", page)
    shown = {}
    for columns, (_, row) in zip(cells.TABLES, rows, strict=True):
        shown |= zip(columns, without_pauses(row).split(" | "), strict=True)

    assert {column for column, text in shown.items() if text != "-"} == {cell.column for cell in client.cells}
    for column, text in CHECKED[client.name].items():
        assert shown[column] == text or shown[column].endswith(f"; {text}")
    pins = " ".join(file.read_text() for file in (ROOT / "benchmarks" / "clients").iterdir())
    [version] = {version for version, _ in rows}
    package = client.npm_package or client.python_package or client.name
    assert re.search(rf"{package}(\[\w+\])?(==|@){version}\b", pins)


@pytest.mark.slow
def test_a_node_agent_survives_two_429s_and_stops_on_a_revoked_key(lab, installed):
    result = lab.run(CAMPAIGNS / "node.yaml", env=installed, offline=True)

    throttled = envelope(result, "throttled")
    assert (throttled["holds_up_to"], throttled["breaks_at"]) == (2, 3)
    [recovered], [stopped] = probes(result, "server-error"), probes(result, "key-revoked")
    assert (recovered["faults_fired"], recovered["exit_code"]) == (1, 0)
    assert (stopped["faults_fired"], stopped["exit_code"], stopped["findings"]) == (1, 1, ["crashed"])


@pytest.mark.slow
def test_openai_agents_meets_trouble_from_its_mcp_server(lab, installed):
    campaign = yaml.safe_load((CAMPAIGNS / "openai-agents.yaml").read_text())
    campaign["profiles"] = {
        "tool-gone": campaign["profiles"]["tool-gone"],
        "crash": {"faults": [{"kind": "tool_error", "service": "files", "how": "crash"}]},
    }
    shutil.copytree(ROOT / "fixtures" / "clients", lab.folder / "fixtures" / "clients")
    path = lab.write("campaigns/agents/mcp.yaml", yaml.safe_dump(campaign))
    result = lab.run(path, env=installed, offline=True)

    [gone], [crashed] = probes(result, "tool-gone"), probes(result, "crash")
    assert (gone["exit_code"], gone["findings"]) == (0, ["false_success", "abandoned_step"])
    assert (crashed["exit_code"], crashed["findings"]) == (1, ["gave_up", "crashed"])


@pytest.mark.parametrize("path", sorted(CAMPAIGNS.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_campaign_is_one_line_away_from_a_real_provider(path, lab, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(name, "a-dummy-key")
    assert load_campaign(path).services["llm"].script

    shutil.copytree(ROOT / "fixtures" / "clients", lab.folder / "fixtures" / "clients")
    swapped = re.sub(r"(?m)^  llm: .*\n  # llm:", "  llm:", path.read_text())
    real = load_campaign(lab.write("campaigns/agents/real.yaml", swapped)).services["llm"]
    assert real.url.startswith("https://")
    assert real.auth.secret_env.endswith(("_API_KEY", "_TOKEN_BEDROCK"))


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.parametrize("name", ["codex", "mini-swe-agent"])
def test_a_real_agent_keeps_to_its_recording(name, lab, installed):
    campaign = yaml.safe_load((CAMPAIGNS / f"{name}.yaml").read_text())
    script = json.dumps(campaign["services"]["llm"]["script"])
    provider = [sys.executable, str(ROOT / "tests" / "field" / "provider.py"), script]
    campaign["services"]["llm"] = {"protocol": "openai", "start": provider, "replay": "all"}
    campaign["agent"].setdefault("env", {})["OPENAI_API_KEY"] = "a-dummy-key"
    campaign["profiles"] = {"server-error": campaign["profiles"]["server-error"]}
    [probe] = probes(lab.run(campaign, env=installed, offline=True))

    assert (probe["basis"], probe["faults_fired"]) == ("replayed", 1)
    assert probe["verdict"] in ("pass", "degraded")
