"""docs/reference/limits.md is true, and overstepping a limit costs little memory and time."""

import importlib
import json
import re
import resource
import subprocess
import sys

import pytest

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.baselines import read_baseline
from hardknock_chaos.evidence.files.exports import read_export
from tests.support.lab import ROOT

ROWS = re.findall(
    r"^\|[^|]+\| ([\d,]+) ?(\w*) \|[^|]+\| `([\w.]+)` \|$",
    (ROOT / "docs/reference/limits.md").read_text(),
    re.MULTILINE,
)


def test_the_page_states_each_limit_as_it_is():
    assert ROWS
    for number, unit, constant in ROWS:
        module, _, name = constant.rpartition(".")
        stated = int(number.replace(",", "")) * {"KiB": 2**10, "MiB": 2**20}.get(unit, 1)
        assert getattr(importlib.import_module(f"hardknock_chaos.{module}"), name) == stated, constant


def test_the_page_lacks_no_limit_on_size():
    package = ROOT / "hardknock_chaos"
    constants = {
        ".".join([*file.relative_to(package).with_suffix("").parts, name])
        for file in package.rglob("*.py")
        for name in re.findall(
            r"^(MAX_\w*(?:BYTES|DEPTH|EVENTS|FILES)) =", file.read_text(encoding="utf-8"), re.MULTILINE
        )
    }
    assert constants - {constant for _, _, constant in ROWS} == set(), (
        "Add a row to docs/reference/limits.md."
    )


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


def numbered(line, count):
    return "".join(line.replace("#", str(number)) + "\n" for number in range(count))


def doubling(first, times):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(times))


START = "agent: {command: 'true'}\nservices: {api: {stdio: x}}\n"
PROFILE = START + "profiles:\n  p: &p {faults: [{kind: rate_limit, %s}]}\n"
LADDER = "{sweep: {from: 1, to: 1000, levels: 1000}}"
OVERSIZED = {
    "larger than 1,000,000 bytes": "#" * 1_000_001,
    "nest more than 40 deep": "a: " + "[" * 500_000,
    "over 100,000 values": doubling("x", 30),
    "10,000,000 characters": doubling("x" * 100_000, 10),
    "more than 50 mistakes": START + numbered("key#: 1", 10_000),
    "over 130,000 bytes": START + "task: {prompt: " + "x" * 130_001 + "}",
    "at most 1000": PROFILE % "times: {sweep: {from: 1, to: 9, levels: 1000000000}}",
    "10,000 levels in all": PROFILE % f"times: {LADDER}" + numbered("  p#: *p", 3000),
    "and candidates make more": "agents:\n"
    + numbered(" a#:", 4000)
    + "candidates:\n"
    + numbered(" c#:", 4000),
    "100,000 combinations": PROFILE % f"times: {LADDER}, at: {LADDER}",
}


def capped(lab, *args):
    process = lab.popen(*args, preexec_fn=cap)
    output = "".join(process.communicate())
    return process.returncode, " ".join(output.split())


@pytest.mark.slow
@pytest.mark.parametrize("words", OVERSIZED)
def test_an_oversized_campaign_is_refused(lab, words):
    code, output = capped(lab, "plan", lab.campaign(OVERSIZED[words]))
    assert (code, words in output) == (2, True), output[-500:]


@pytest.mark.slow
def test_a_trillion_planned_trials_stop_at_the_limit(lab):
    file = lab.campaign(PROFILE % "times: 1" + "controls: 0\nrepeats: 1000000000000\nlimits: {trials: 2}")
    code, output = capped(lab, "run", file)
    assert (code, "[2/2]" in output, "limits.trials" in output) == (3, True, True), output


@pytest.mark.slow
def test_the_gateway_survives_what_is_too_large():
    expected = {
        "request_headers": "400 .*headers are over 256 KB",
        "reply_headers": "502 .*headers are over 256 KB",
        "request_body": "413 .*over 512 MB",
        "packed_json": "200 unchanged: True",
        "event": "before its end: b'data: ",
        "mcp_line": "was stopped: a line is over 64 MB",
    }
    command = [sys.executable, "-m", "tests.properties.overstep", *expected]
    outcomes = json.loads(subprocess.check_output(command, cwd=ROOT, preexec_fn=cap))
    assert {name: said for name, said in outcomes.items() if not re.search(expected[name], said)} == {}


@pytest.mark.parametrize("read", [read_baseline, read_export])
def test_an_oversized_file_is_called_so(read, tmp_path):
    with (path := tmp_path / "large.json").open("wb") as file:
        file.truncate(51 * 2**20)
    with pytest.raises(UsageError, match="larger than 50 MB"):
        read(path)
