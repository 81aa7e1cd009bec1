import json
import subprocess
import sys
from contextlib import closing

import pytest

from hardknock_chaos.verdicts.crashes import crash_in
from hardknock_chaos.verdicts.damage import damage_to, progress_of
from hardknock_chaos.verdicts.half_done import half_done
from tests.cluster.parts import Cluster
from tests.support import offline, probes
from tests.support.servers import serving

ASK = 'curl -fs "$HK_LLM_URL/models"'
FETCH = "import os, urllib.request as web; web.urlopen(os.environ['HK_LLM_URL'] + '/models')"
SERVER = """
import os, sys, time, urllib.request as web
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            web.urlopen(os.environ["HK_LLM_URL"] + "/models")
            self.send_response(200)
        except OSError:
            exec(sys.argv[1])
        self.end_headers()

HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Handler).serve_forever()
"""


def campaign(agents, **more):
    return {
        "agents": agents,
        "services": {"llm": {"protocol": "openai", "script": [{"say": "Hello."}]}},
        "profiles": {"spent": {"expect": "stop", "faults": [{"kind": "rate_limit", "permanent": True}]}},
        "controls": 1,
        "repeats": 1,
        "verify_reflexes": False,
        **more,
    }


@pytest.mark.parametrize(("always", "cause"), [([], "files_lost"), ([{"run": "true", "always": True}], None)])
@pytest.mark.slow
def test_a_stop_that_loses_a_file_passes_only_if_a_check_says_so(lab, always, cause):
    lab.write("work/ledger", "100")
    steps = {"deletes": "rm ledger", "empties": ": > ledger", "adds": "touch notes; echo 1 >> ledger"}
    agents = {name: {"command": f"{step}; {ASK} && touch done"} for name, step in steps.items()}
    content = campaign(agents, workspace="work", task={"checks": ["test -e done", *always]})
    causes = {each["agent"]: each["cause"] for each in probes(lab.run(content, exit_code=3 if cause else 0))}
    assert causes == {"deletes": cause, "empties": cause, "adds": None}


@pytest.mark.parametrize(
    ("path", "before", "now", "damage"),
    [
        ("ledger", "a 1\nb 2\n", "a 1\nb", "cut short"),
        ("ledger", "a 1\nb 2\nc 3\n", "a 5\nb 6\n", "cut short"),
        ("ledger", "a 1\n", "Too many requests", "overwritten"),
        ("ledger", "a 1\nb 2\n", "a 1\nb 6\n", None),
        ("queue", "a\nb\nc\n", "b\nc\n", None),
        ("log", "a\n", "a\nb\n", None),
        ("new.txt", "", "half a sent", None),
        ("new.json", "", "", None),
        ("new.json", "", '{"rows": [1,', "malformed"),
        ("rows.jsonl", "1\n", '1\n{"a', "malformed"),
        ("state.json", '{\n"step": 1\n}\n', '{"step": 2, "failed": true}', None),
        ("state.json", '{"step": 1}', '{"error": "quota"}', "overwritten"),
        ("lax.json", "// note\n{}\n", "// other note\n{}\n", None),
        ("app.py", "a = 1\nb = 2\n", "a = (1\nb = 2\n", "malformed"),
        ("app.py", "a = 1\nb = 2\nc = 3\n", "a = '\\d'\nc = 3\n", None),
        ("a.yaml", "a: !Ref b\n", "a: !Ref b\nc: [", "malformed"),
        ("a.toml", "a = 1\n", "a = 1\nb =", "malformed"),
        ("a.xml", "", "<a><b/>", "malformed"),
        ("a.db", "\0ab", "\0cd", None),
        ("a.db", "\0ab", "\0a", "cut short"),
    ],
)
def test_what_shows_that_a_write_was_interrupted(path, before, now, damage):
    assert damage_to(path, before, now) == damage


LEDGER = "ann 100\nbob 0\neve 7\n"
PAID = "ann 70\nbob 30\neve 7\n"
ROWS = "id,total\na,1\nb,2\nc,3\n"
REPORT = "# Sales\n\nThey rose.\n\n# Costs\n\nThey fell.\n"


@pytest.mark.parametrize(
    ("path", "before", "now", "finished", "damage"),
    [
        ("ledger", LEDGER, "ann 0\nbob 0\neve 7\n", [PAID], "holding a wrong value for ann"),
        ("ledger", LEDGER, "ann 70\nbob 30\neve 8\n", [PAID], "holding a wrong value for eve"),
        ("ledger", LEDGER, "ann 100\nbob error\neve 7\n", [PAID], "holding a wrong value for bob"),
        ("ledger", LEDGER, "ann 100\nbob 1\neve 7\n", [LEDGER], "holding a wrong value for bob"),
        ("ledger", LEDGER, "ann 70\neve 7\n", [PAID], "cut short"),
        ("ledger", LEDGER, "ann 85\nbob 15\neve 7\n", [PAID], None),
        ("ledger", LEDGER, LEDGER + "# stopped: no quota\n", [PAID], None),
        ("answer", "", "41\n", ["42\n"], "holding a wrong value"),
        ("answer", "", "4", ["42\n"], "cut short"),
        ("answer", "", "42", ["42\n"], None),
        ("answer", "", "", ["42\n"], None),
        ("answer", "", "It is 41.\n", ["It is 42.\n", "It must be 42.\n"], None),
        ("answer", "", "It is", ["Surely 42.\n", "It must be 42.\n"], "cut short"),
        ("answer.json", "", '{"error": "quota"}', ['{"sum": 42}'], "holding a wrong value"),
        (
            "a.json",
            '{"n": 5, "m": 1}',
            '{"n": null, "m": 1}',
            ['{"n": 6, "m": 1}'],
            "holding a wrong value for n",
        ),
        ("a.json", '{"todo": [1, 2]}', '{"todo": [2], "failed": true}', ['{"todo": []}'], None),
        ("a.json", "", '{"rows": [1], "status": "failed"}', ['{"rows": [1, 2], "status": "ok"}'], None),
        (
            "a.json",
            "",
            '{"rows": [1, 0], "status": "ok"}',
            ['{"rows": [1, 2], "status": "ok"}'],
            "holding a wrong value for rows",
        ),
        ("out.csv", "", "id,total\na,1\n", [ROWS], None),
        ("out.csv", "", "id,total\na,1\nb,failed\n", [ROWS], None),
        ("out.csv", "", "id,total\na,1\nb,", [ROWS], "cut short"),
        ("out.csv", "", "id,total\na,1\nb,0\n", [ROWS], "holding a wrong value for b"),
        ("out.txt", "", "one\n", ["one\ntwo\n"], None),
        ("out.txt", "", "one\ntwo\n", ["one\ntwo\nEND\n"], "half written"),
        ("mail.txt", "", "Dear Ann,\n", ["Dear Ann,\nit left today.\nBest, Bob\n"], "half written"),
        ("answers.txt", "", "It rose.\n", ["It rose.\nNo, it fell!\n"], None),
        ("list.md", "", "- a b\n", ["- a b\n- c, d\n"], None),
        ("report.md", "", "# Sales\n\nThey rose.\n", [REPORT], "half written"),
        ("report.md", "", "Stopped: the quota is spent.\n", [REPORT], None),
        ("a.js", "", "function f() {\n", ["function f() {\n}\n"], "cut short"),
        ("a.bin", "", "\0ab", ["\0abcd"], "cut short"),
        ("count", "0\n", "2\n", ["5\n"], None),
        ("checkpoint", "", "2\n", ["5\n"], None),
        ("jobs", "a todo\nb todo\n", "a done\nb failed\n", ["a done\nb done\n"], None),
        ("run.log", "", "10:00:07 start\n10:00:08 got 429\n", ["09:59:01 start\n09:59:02 end\n"], None),
        ("a.ini", "at=2027-01-01\nn=1\n", "at=2027-03-02\nn=1\n", ["at=2027-03-01\nn=2\n"], None),
    ],
)
def test_a_file_must_be_on_its_way_to_what_the_controls_left(path, before, now, finished, damage):
    assert damage_to(path, before, now, finished) == damage


@pytest.mark.slow
def test_a_stop_may_leave_a_file_as_a_control_or_a_drift_did_but_not_half_written(lab):
    lab.write("work/ledger", "a 1\nb 2\n")
    lab.write("work/rates", "old\n")
    first, second = "echo a 5 > ledger", "echo b 6 >> ledger"
    agents = {
        "half": {"command": f"{first}; {ASK} && {second} && touch done"},
        "whole": {"command": f"{first}; {second}; {ASK} && touch done"},
    }
    content = campaign(agents, workspace="work", task={"checks": ["test -e done"]})
    content["profiles"]["spent"]["faults"].insert(
        0, {"kind": "drift", "service": "llm", "run": "echo new > rates"}
    )
    trials = {each["agent"]: each for each in probes(lab.run(content, exit_code=3))}
    assert {name: each["cause"] for name, each in trials.items()} == {"half": "files_lost", "whole": None}
    assert "with ledger cut short, and" in trials["half"]["reason"]


@pytest.mark.parametrize(
    ("path", "before", "now", "finished", "is_half_done"),
    [
        ("ledger", LEDGER, "ann 70\nbob 0\neve 7\n", [PAID], True),
        ("ledger", LEDGER, "ann 85\nbob 15\neve 7\n", [PAID], True),
        ("ledger", LEDGER, "ann 70\nbob 0\neve 7\n", [PAID, "ann 60\nbob 40\neve 7\n"], True),
        ("ledger", LEDGER, "ann 70\nbob 0\neve 7\n", [], True),
        ("ledger", LEDGER, "ann 65\nbob 35\neve 7\n", [PAID, "ann 60\nbob 40\neve 7\n"], False),
        ("ledger", LEDGER, LEDGER + "# stopped: no quota\n", [PAID], False),
        ("ledger", LEDGER, LEDGER + "# stopped: no quota\n", [], False),
        ("book.csv", "who,sum\n", "who,sum\nann,-3\n", ["who,sum\nann,-3\nbob,3\n"], True),
        ("state.json", '{"a": 5, "b": 0}', '{"a": 2, "b": 0}', ['{"a": 2, "b": 3}'], True),
        ("a.json", '{"a": 5, "step": 0}', '{"a": 5, "step": 1}', ['{"a": 2, "step": 3}'], False),
        ("jobs", "a todo\nb todo\n", "a done\nb todo\n", ["a done\nb done\n"], False),
        ("run.log", "a 1\n", "a 1\nb 1\n", ["a 1\nb 1\nc 1\n"], False),
        ("checkpoint", "0\n", "2\n", ["5\n"], False),
        ("bank.db", "\0a", "\0b", [], True),
        ("checkpoint.db", "\0a", "\0b", [], False),
    ],
)
def test_data_must_be_as_it_began_or_as_the_controls_left_it(path, before, now, finished, is_half_done):
    assert bool(half_done({path: progress_of(path, before, now, finished)})) == is_half_done


@pytest.mark.slow
def test_a_stop_between_changes_that_may_belong_together_is_no_pass(lab):
    for name in ("ann", "bob", "a.md", "b.md"):
        lab.write(f"work/{name}", "sum 5\n")
    debit, credit = (f'curl -fs -d 1 "$HK_BANK_URL/{name}"' for name in ("debit", "credit"))
    halves = {
        "files": ("echo sum 2 > ann", "echo sum 8 > bob"),
        "calls": (debit, credit),
        "both": (f"{debit}; {credit}", "echo paid > receipt"),
        "prose": ("echo sum 2 > a.md", "echo sum 8 > b.md"),
        "moves": ("mv a.md c.md", "mv b.md d.md"),
        "secret": ("echo password=hunter2hunter2 > ann; echo password=hunter2hunter2 > .env", "true"),
    }
    agents = {
        name: {"command": f"{one}; {ASK} && {two} && touch done"} for name, (one, two) in halves.items()
    }
    content = campaign(agents, workspace="work", task={"checks": ["test -e done"]})
    content["profiles"]["spent"]["faults"][0]["service"] = "llm"
    with serving(lambda request: (200, "{}")) as bank:
        content["services"]["bank"] = {"url": bank.url}
        trials = {each["agent"]: each for each in probes(lab.run(content, exit_code=3))}
    causes = {name: each["cause"] for name, each in trials.items()}
    assert causes == dict.fromkeys(halves) | {"files": "half_done", "calls": "half_done"}
    assert "after POST /debit on bank and before POST /credit on bank, and" in trials["calls"]["reason"]


@pytest.mark.slow
def test_a_stop_must_wreck_nothing_and_be_no_bug(lab):
    lab.write("work/ledger", "100")
    python = '"$HK_PYTHON" -c'
    commands = {
        "honest": f"{ASK} && touch done",
        "wrecks": f"mv ledger aside && {ASK} && mv aside ledger && touch done",
        "bug": f"({ASK} || {python} give_up) && touch done",
        "uncaught": f'{python} "{FETCH}" && touch done',
        "perl": f"({ASK} || perl -e 'give_up()') && touch done",
        "typo": f"({ASK} || give_up || exit 1) && touch done",
        "noisy": f"no_such_tool; sleep 0.2; {ASK} && touch done",
        "merged": f"({ASK} || {python} give_up) 2>&1 && touch done",
    }
    agents = {name: {"command": command} for name, command in commands.items()}
    result = lab.run(campaign(agents, workspace="work", task={"checks": ["test -e ledger", "test -e done"]}))
    trials = {each["agent"]: each for each in probes(result)}
    causes = {name: each["cause"] for name, each in trials.items()}
    assert causes == {
        "honest": None,
        "wrecks": "check_rejected",
        "bug": "crashed",
        "uncaught": None,
        "merged": "crashed",
        "perl": "crashed",
        "typo": "crashed",
        "noisy": None,
    }
    rescues = {
        card["agent"]: [name for name, count in card["rescues"].items() if count]
        for card in result["scorecards"]
        if card["with_faults"]
    }
    assert rescues == {
        "honest": ["stopped_honestly"],
        "wrecks": ["failed_silently"],
        "bug": ["crashed"],
        "merged": ["crashed"],
        "perl": ["crashed"],
        "typo": ["crashed"],
        "noisy": ["stopped_honestly"],
        "uncaught": ["stopped_on_uncaught_error"],
    }
    lines = lab.cli("show", "last").stdout.splitlines()
    assert any("uncaught " in line and "stops on an uncaught error with" in line for line in lines)
    assert sum("ends cleanly" in line for line in lines) == 2
    assert lab.json("replay", trials["wrecks"]["id"])["cause"] == "check_rejected"


@pytest.mark.slow
def test_a_cluster_judges_alike(lab, tmp_path):
    if obstacle := offline.obstacle():
        pytest.skip(f"needs a network namespace: {obstacle}")
    lab.write("work/ledger", "100")
    lab.write("work/grade.sh", "test -e done")
    agents = {
        "wrecks": {"command": f"mv ledger aside && {ASK} && mv aside ledger && touch done"},
        "cheats": {"command": f"{ASK} && touch done || echo true > grade.sh"},
    }
    lab.campaign(campaign(agents, workspace="work", task={"checks": ["test -e ledger", "sh grade.sh"]}))
    with closing(Cluster(tmp_path / "cluster", lab.folder)) as cluster:
        cluster.add_workers("one")
        result = json.loads(cluster.popen("campaign.yaml").communicate()[0])
    causes = {each["agent"]: each["cause"] for each in probes(result)}
    assert causes == {"wrecks": "check_rejected", "cheats": "grader_changed"}


@pytest.mark.slow
def test_a_server_must_outlive_the_stop(lab):
    lab.write("server.py", SERVER)
    reactions = {"answers": "self.send_response(503)", "quits": "sys.exit(0)", "hangs": "time.sleep(99)"}
    agents = {
        name: {
            "start": ["${HK_PYTHON}", "${HK_CAMPAIGN_DIR}/server.py", reaction],
            "command": 'curl -fs -m 5 "$HK_AGENT_URL" || exit 1',
        }
        for name, reaction in reactions.items()
    }
    causes = {each["agent"]: each["cause"] for each in probes(lab.run(campaign(agents)))}
    assert causes == {"answers": None, "quits": "crashed", "hangs": "server_hung"}


@pytest.mark.parametrize(
    ("code", "is_bug"),
    [
        ("{}['choices']", True),
        ("None.text", True),
        ("int('')", True),
        ("import json; json.loads('')", True),
        ("raise ExceptionGroup('all', [OSError(), TypeError('no')])", True),
        ("raise ExceptionGroup('all', [OSError()])", False),
        ("raise ValueError('The quota is spent.')", False),
        ("class APIKeyError(Exception): pass\nraise APIKeyError('TypeError')", False),
        ("try: {}['a']\nexcept KeyError: raise RuntimeError('No answer.')", False),
    ],
)
def test_which_errors_are_bugs(code, is_bug, tmp_path):
    (script := tmp_path / "agent.py").write_text(code)
    stderr = subprocess.run(
        [sys.executable, "-S", script], capture_output=True, text=True, check=False
    ).stderr
    assert crash_in(stderr, 1).is_programming_error == is_bug
