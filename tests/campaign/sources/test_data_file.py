"""Data files as people save them, and the shapes that evaluation data sets have."""

import json

import pytest

from hardknock_chaos.campaign.hashes import settings_hashes
from hardknock_chaos.campaign.loading.loader import load_mapping
from hardknock_chaos.campaign.sources import json_rows
from hardknock_chaos.errors import CampaignError
from hardknock_chaos.trial.grading.built_in import contains


@pytest.fixture
def load(tmp_path):
    def load(content, name="rows.jsonl", answer="{a}", top=None, **keys):
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        task_set = {"file": tmp_path / name, "prompt": "{q}", "checks": [{"contains": answer}], **keys}
        return load_mapping({"agent": {"command": "true"}, "task_set": task_set, **(top or {})})

    return load


def tasks_of(campaign):
    tasks = {id: campaign.for_task(id).tasks["*"] for id in campaign.task_set.ids}
    return {id: (task.prompt, *task.checks[0].texts) for id, task in tasks.items()}


ROWS = [{"q": "Café, or\ntea?", "a": "no"}, {"q": "Bond?", "a": "007"}]
CSV = 'q,a\n"Café, or\ntea?",no\nBond?,007\n'
SAME = {
    "lines.jsonl": ROWS,
    "lines.json": [row | {"id": None} for row in ROWS],
    "list.json": json.dumps(ROWS, indent=2),
    "list.txt": json.dumps(ROWS).encode("utf-16"),
    "wrapped.json": json.dumps({"tests": ROWS}),
    "blank.jsonl": "\ufeff\n" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "plain.csv": CSV,
    "capitals.csv": CSV.replace("q,a", "Q, A "),
    "excel.csv": '\ufeff\r\nq;a;\r\n;;\r\n"Café, or\r\ntea?";no;\r\nBond?;007;\r\n',
    "tabs.txt": 'q\ta\n"Café, or\ntea?"\tno\nBond?\t007\n'.encode("utf-16"),
    "list.yaml": '# Rows\n- &one {q: "Café, or\\ntea?", a: no}\n- <<: *one\n  q: Bond?\n  a: 007\n',
}


@pytest.mark.parametrize("name", SAME)
def test_every_format_gives_the_same_tasks(load, name, monkeypatch):
    monkeypatch.setattr(json_rows, "_CHUNK", 7)
    assert tasks_of(load(SAME[name], name)) == {"1": ("Café, or\ntea?", "no"), "2": ("Bond?", "007")}


def chat(*messages):
    return [{"role": role, "content": content} for role, content in messages]


@pytest.mark.parametrize(
    ("row", "keys", "expected"),
    [
        ({"q": "x", "a": ["Rome", 12, " "]}, {}, ("x", "Rome", "12")),
        ({"q": chat(("user", [{"type": "text", "text": "Hi"}])), "a": "yo"}, {}, ("Hi", "yo")),
        ({"q": chat(("system", "Be brief"), ("user", "Hi")), "a": "yo"}, {}, ("Be brief\n\nHi", "yo")),
        (
            {"q": chat(("user", "A"), ("assistant", "B"), ("user", "C")), "a": "yo"},
            {},
            ("user: A\n\nassistant: B\n\nuser: C", "yo"),
        ),
        ({"q": chat(("system", "S"), ("user", "Hi")), "a": "yo"}, {"prompt": "{q.-1.content}"}, ("Hi", "yo")),
        (
            {"vars": {"n": 3}, "assert": [{"type": "contains", "value": "three"}]},
            {"prompt": "{vars.n}", "answer": "{assert}"},
            ("3", "three"),
        ),
        (
            {"__metadata:topic": "x", "__expected": "contains-any: Rome, Roma"},
            {"prompt": "{__metadata:topic}", "answer": "{__expected}"},
            ("x", "Rome", "Roma"),
        ),
        (
            {"choices": ["up", "down"], "a": "B"},
            {"prompt": "{choices}", "answer": "ANSWER: {a}"},
            ("A) up\nB) down", "ANSWER: B"),
        ),
        (
            {"q": "{a} ${HOME} $(id)", "a": "{q}"},
            {"prompt": '{"k": {"q": "{q}"}} {k: 1} {} {2,3} {{name}}'},
            ('{"k": {"q": "{a} ${HOME} $(id)"}} {k: 1} {} {2,3} {name}', "{q}"),
        ),
    ],
)
def test_the_shapes_of_data_sets(load, row, keys, expected):
    assert tasks_of(load([row], **keys)) == {"1": expected}


GOOD = {"q": "x", "a": "yes"}
LAUGHS = "- a0: &a0 " + "x" * 10**6 + "\n  a1: [" + "*a0, " * 60 + "]"


@pytest.mark.parametrize(
    ("content", "keys", "words"),
    [
        ([GOOD, {"q": "x"}], {}, "line 2: there is no field 'a'"),
        ([GOOD, {"q": "x", "a": None}], {}, "line 2: the field 'a' is null"),
        ([GOOD, GOOD], {"id": "{q}"}, "line 2: the id 'x' is repeated: line 1"),
        ([GOOD | {"id": "*"}], {}, "cannot be a task's id"),
        ("\n", {}, "the set has no tasks"),
        ([GOOD | {"a": ""}], {}, "every row's answer is empty"),
        ([GOOD | {"q": " "}], {}, "is empty"),
        ([GOOD | {"q": "a\0"}], {}, "NUL"),
        ([GOOD | {"q": "\ud800"}], {}, "half a character"),
        ([GOOD | {"q": "é" * 70_000}], {}, "over 130,000 bytes"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", {}, "git lfs pull"),
        ([GOOD | {"q": "file://q.txt"}], {}, "names a file"),
        ([GOOD | {"q": chat(("user", [{"type": "image", "image": "a.png"}]))}], {}, "an image"),
        ([GOOD | {"a": "6 * 7 = 42\n#### 42"}], {}, "worked solution"),
        ([GOOD | {"a": "B"}], {}, "ANSWER: {a}"),
        ([GOOD | {"a": 1, "choices": ["up", "down"]}], {}, "nearly any output"),
        ([GOOD | {"__expected": "not-contains: x"}], {"answer": "{__expected}"}, "`not-contains`"),
        ([GOOD | {"assert": [{"type": "regex", "value": "x"}]}], {"answer": "{assert.0.value}"}, "`regex`"),
        ([GOOD], {"prompt": "{{q}}"}, "Write {q}."),
        ([GOOD], {"prompt": "Answer."}, "asked the same in every task"),
        ([GOOD], {"checks": ["! grep {a} out"]}, "never filled in a command"),
        ([GOOD], {"top": {"agent": {"command": ["sh", "-c", "ask ${HK_PROMPT}"]}}}, "paste a row's text"),
        ([GOOD], {"top": {"agent": {"command": "cat $HK_TASK"}}}, "only for the checks"),
        ([GOOD], {"top": {"task": {"prompt": "x"}}}, "both 'task' and 'task_set'"),
        ('{"q": "x", "a": "yes"}\n{"q": "x", "a', {}, "line 2 is not JSON"),
        ('{"q": "x", "a": "yes", "a": "no"}', {}, "'a' is given twice"),
        ('[{"q": "x", "a": "yes"},', {}, "no closing ]"),
        ("My tasks\n" + CSV, {"name": "rows.csv"}, "remove any title"),
        ("# Exported today\n# By the help desk\n" + CSV, {"name": "rows.csv"}, "if it is a title"),
        ("My tasks,\n" + CSV, {"name": "rows.csv"}, "remove any title"),
        ("q,a\nOne, or two?,yes\n", {"name": "rows.csv"}, "line 2 has 3 cells"),
        ('q,a\n"Open,yes\nx,yes\n', {"name": "rows.csv"}, "line 2 is not CSV"),
        (CSV.encode("cp1252"), {"name": "rows.csv"}, "Save it as UTF-8"),
        ("- q: a: b\n", {"name": "rows.yaml"}, "line 1 is not YAML"),
        (LAUGHS, {"name": "rows.yaml"}, "its aliases stand for"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_run_is_refused_with_its_cause(load, content, keys, words):
    with pytest.raises(CampaignError) as refusal:
        load(content, **keys)
    assert words in str(refusal.value)


def test_an_agent_is_not_given_the_file(load, tmp_path):
    with pytest.raises(CampaignError, match="holds the expected answers"):
        load([GOOD], top={"agent": {"command": "true", "files": [tmp_path / "rows.jsonl"]}})


@pytest.mark.parametrize(
    ("answer", "accepted", "rejected"),
    [
        (4, ["4", "It is 4.", "$4.00", "3-4", "4kg"], ["42", "14", "0.4", "4.5", "-4", "4,000"]),
        ("no", ["no.", "**no**"], ["I know", "not"]),
        ("東京", ["答えは東京です"], ["京都"]),
        ("", [], ["", "anything"]),
    ],
)
def test_an_answer_counts_only_as_a_whole(load, answer, accepted, rejected):
    [check] = load([GOOD | {"a": answer}, GOOD]).for_task("1").tasks["*"].checks
    assert [
        text for text in accepted + rejected if contains(check, text.encode()).outcome == "accepted"
    ] == accepted
    assert check.name == "contains {a}"


def test_a_row_fills_turns_scripts_and_candidates_once(load):
    script = [{"call": "find", "arguments": {"for": ["{q}"]}}, {"when": "x{1}", "then": [{"say": "{a}"}]}]
    top = {"services": {"llm": {"script": script}}, "candidates": {"polite": {"prompt": "Please: {q}"}}}
    campaign = load([GOOD | {"q": "{a}"}], top=top, prompt=None, turns=["{q}", "Sure?"]).for_task("1")
    campaign = campaign.for_task("1")
    call, branch = campaign.services["llm"].script
    assert (call.arguments, branch.then[0].say) == ({"for": ["{a}"]}, "yes")
    assert campaign.tasks["*"].turns == ("{a}", "Sure?")
    assert campaign.candidates["polite"].prompt == "Please: {a}"


def test_a_changed_answer_changes_the_settings(load):
    assert settings_hashes(load([GOOD])) != settings_hashes(load([GOOD | {"a": "no"}]))
