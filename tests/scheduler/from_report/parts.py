"""A run in one checkout, and its report's folder in a clone that has no evidence and no cache."""

import base64
import html
import json
import re
import shlex
import shutil
import zlib

from tests.dojo.repositories import as_user

ASK = 'curl -fsS "$HK_LLM_URL/chat/completions" -d \'{"model": "m", "messages": []}\' -o answer.json'
THROTTLED = {"kind": "rate_limit", "times": 1}


def campaign(*faults, **keys):
    return {
        "agent": {"command": ASK},
        "services": {"llm": {"script": [{"say": "Done."}]}},
        "task": {"checks": ["grep -q Done answer.json"], "degraded_after": "1m"},
        "profiles": {"trouble": {"faults": list(faults or [THROTTLED])}},
        "controls": 1,
        "repeats": 1,
    } | keys


def commit(lab):
    lab.write(".gitignore", ".hardknock-chaos\n/out\n")
    as_user(lab.folder, "git init -qb main; git add -A; git commit -qm work")


def move_to_a_clone(lab, monkeypatch):
    """The first checkout is gone afterwards. Returns where the report's folder now lies."""
    first, clone = lab.folder, lab.folder.with_name("my laptop")
    as_user(first, f"git clone -q . {shlex.quote(str(clone))}")
    folder = shutil.copytree(first / "out", clone / "down loads" / "it's red")
    first.rename(first.with_name("gone"))
    lab.folder = clone
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(first.with_name("no evidence")))
    return folder


def commands_in(folder):
    """Each command of summary.md, junit.xml and the page, whose script gets some as packed data."""
    texts = [html.unescape((folder / name).read_text()) for name in ("junit.xml", "report.html")]
    texts.append((folder / "summary.md").read_text())
    for packed in re.findall(r">(e[A-Za-z0-9+/=]{20,})<", texts[1]):
        texts.append(zlib.decompress(base64.b64decode(packed)).decode())
    start = r"(?:hardknock-chaos (?=[a-z]+ (?:[a-z]+ )?(?:[rtx]-|TRIAL|\S+\.yaml|'))|git (?=checkout|fetch))"
    found = re.findall(rf"{start}(?:[^`<\n\"]*?--from \./(?: --\w+)?|[^`<\n\"]*)", "\n".join(texts))
    return sorted(set(found), key=lambda each: (" arm " in each, each))  # It follows a `verify`.


def result_in(folder):
    return json.loads((folder / "result.json").read_text())


def edit_result(folder, edit):
    edit(result := result_in(folder))
    (folder / "result.json").write_text(json.dumps(result))


def failure(result):
    return next(each for each in result["trials"] if each["verdict"] == "fail" and each["faults"])
