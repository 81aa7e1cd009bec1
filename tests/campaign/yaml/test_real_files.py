"""Files as people really save them: the same result as a clean one, or a message that names the cause."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

CLEAN = """\
name: café 🙂
agent:
  command: work
  env:
    PORT: "8080"
services:
  api:
    start: serve
profiles:
  slow:
    repeats: 2
    faults:
      - kind: rate_limit
        probability: 0.5
        retry_after: 500ms
        times: {sweep: [1, 2]}
"""

SAME = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "document marks": f"---\n{CLEAN}...\n---\n",
    "json with tabs": json.dumps(yaml.safe_load(CLEAN), indent="\t"),
    "tabs that do not indent": CLEAN.replace(": ", ":\t").replace("\n", "\t\n\t\n"),
    "empty sections": CLEAN + "task:\nlimits: {}\nworkspace: ~\nseed: null\n",
    "merge keys": CLEAN.replace("repeats: 2", "<<: [{repeats: 2}, {repeats: 9, faults: []}]"),
    "quoted number": CLEAN.replace("repeats: 2", "repeats: '2'"),
    "bare number": CLEAN.replace('"8080"', "8080"),
    "spaced unit": CLEAN.replace("500ms", "500 ms"),
    "percent": CLEAN.replace("0.5", "50%"),
    "exponent": CLEAN.replace("0.5", "5e-1"),
    "spelling": CLEAN.replace("rate_limit", "Rate-Limit"),
}


@pytest.mark.parametrize("variant", SAME)
def test_the_same_campaign(load, variant):
    assert load(SAME[variant]) == load(CLEAN)


@pytest.mark.parametrize("text", ["no", "on", "429", "1:30", "010", "1.10", "null", "2026-01-02", "模型"])
def test_text_stays_as_typed(load, text):
    campaign = load(CLEAN.replace('"8080"', text).replace("slow", text))
    assert campaign.agents["agent"].env == {"PORT": text}
    assert list(campaign.profiles) == [text]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("  command", "\tcommand", 3, "a tab is used for indentation"),
        ("500ms", "1,5s", 15, "comma"),
        ("repeats: 2", "repeats: 1.000", 11, "the point in '1.000' is ambiguous"),
        ("work", '"$HK_PYTHON" a.py', 3, "text follows a closing quote"),
        ("work", "echo a: b", 3, "holds ': '"),
        ("work", "! grep bad out", 3, "leading !"),
        ("work", "!!python/name:os.system x", 3, "leading !"),
        ("work", "[x, ${HOME}]", 3, "needs quotes"),
        ("work", "[curl, http://a/b?c=1]", 3, "a ? needs quotes"),
        ('\n    PORT: "8080"', " {URL: http://a/b?c=1}", 4, "a ? needs quotes"),
        ("work", r'"grep \d"', 3, "backslash"),
        ("work", r'"a\0"', 3, "NUL"),
        ("work", "\u201cwork\u201d", 3, "curly quotes"),
        ("work", "wo\x07rk", 3, "control character"),
        ("services:", "task:\n  prompt: Fix bug #12\nservices:", 7, "cuts this text short"),
        ("agent:\n  command: ", "agent:\n  command:\xa0", 3, "no-break space"),
        ("serve", "'serve", 8, "never closed"),
        ("serve", "*serve", 8, "refers to no"),
        ("serve", "&a [*a]", 8, "refers to no"),
        ("[1, 2]", "[1, 2", 16, "not closed"),
        ('\n    PORT: "8080"', " {HOSTS: a,b}", 4, "a comma ends a value"),
        ('\n    PORT: "8080"', " {PORT:1}", 4, "a space is missing"),
        ("repeats: 2", "repeats:2", 11, "a space is missing"),
        ("2]}\n", "2]}\n---\nseed: 1", 18, "second YAML document"),
    ],
)
def test_what_is_ambiguous_is_named(problems, old, new, line, words):
    (problem,) = problems(CLEAN.replace(old, new))
    assert (problem.line, words in problem.cause) == (line, True), problem


def test_another_encoding_is_not_guessed(problems):
    (problem,) = problems("agent: {command: x}\nname: café".encode("cp1252"))
    assert (problem.line, problem.fix) == (2, "Save it as UTF-8.")


SAMPLES = Path(__file__).parents[1] / "samples"
RESPELLINGS = {
    "isolation: sandbox": "isolation: Sandbox",
    "replay: prefix": "replay: PREFIX",
    "protocol: http": "protocol: HTTP",
    "toxic: limit_data": "toxic: Limit-Data",
    "scale: log": "scale: Log",
    "require: all": "require: All",
    "require: true": "require: yes",
    "intercept: true": "intercept: 'True'",
    "input: 2.5": "input: $2.50",
    "cached_input: 0.001": "cached_input: 1e-3",
    "cost: 12.5": "cost: '12.5'",
    "target: 0.8": "target: 80 %",
    "timeout: 2m": "timeout: 2 min",
    "from: 100ms": "from: 0.1 s",
    "trials: 1000": "trials: 1_000",
    'RETRIES: "8"': "RETRIES: 8",
    'DEBUG: "no"': "DEBUG: no",
}


def test_a_campaign_with_every_key_may_be_spelled_and_saved_otherwise(load, tmp_path):
    shutil.copy(SAMPLES / "fix.patch", tmp_path)
    shutil.copy(SAMPLES / "mcp.json", tmp_path)
    text = clean = (SAMPLES / "every-key.yaml").read_text(encoding="utf-8")
    for old, new in RESPELLINGS.items():
        assert old in text
        text = text.replace(old, new)
    assert load(f"---\n{text}".replace("\n", "\r\n").encode("utf-16")) == load(clean)
    assert load(json.dumps(yaml.safe_load(clean))) == load(clean)
