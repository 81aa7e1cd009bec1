import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardknock_chaos.evidence.search import search


def lesson(id, error="", **fields):
    return {"id": id, "errors": [{"source": "agent", "text": error}], "condition": "no fault"} | fields


TRUNCATED = "AssertionError: export has 10 rows, expected 500"
PATCH = "--- a/settings.ini\n+++ b/settings.ini\n@@ -1,2 +1,2 @@\n zebra\n-max_export_rows=1\n+page size\n"
LESSONS = [
    lesson("wrong guess", TRUNCATED, kind="no_gain"),
    lesson("export", TRUNCATED, kind="helps", hypothesis="The export is truncated.", patch=PATCH),
    lesson("choices", "KeyError: 'choices'"),
    lesson("yaml", "ModuleNotFoundError: No module named 'yaml'"),
    lesson("file", "FileNotFoundError: [Errno 2] No such file or directory: '/home/a/work/prices.csv'"),
    lesson("429", condition="http_error on llm (status 429)"),
    lesson("500", condition="http_error on llm (status 500)"),
    lesson("pool", "psycopg.PoolTimeout: couldn't get a connection after 30.00 sec (req_8f3a91c2d7)"),
    lesson("gone", "urllib.error.HTTPError: HTTP Error 410: Gone"),
    lesson("ledger", "shop.errors.LedgerError: books do not balance"),
    lesson("japanese", "エラー: データベースに接続できません"),
    lesson("russian", "Ошибка: превышен лимит запросов"),
]
FRAMES = """Traceback (most recent call last):
  File "/home/b/export/rows.py", line 500, in <module>
    export(max_export_rows, choices)
"""


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("exports truncated", ["export"]),
        ("max_export_rows settings.ini", ["export"]),
        (f"{FRAMES}AssertionError: export has 12 rows, expected 700", ["export", "wrong guess"]),
        (f"starting\n{FRAMES}KeyError: 'choices'\nretrying", ["choices"]),
        (f"{FRAMES}KeyError: 'customer'", []),
        ("KeyError", ["choices"]),
        ("ModuleNotFoundError: No module named 'numpy'", []),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/srv/ci/prices.csv'", ["file"]),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/home/a/work/logo.png'", []),
        (
            "openai.RateLimitError: Error code: 429 - {'error': {'message': 'Limit reached for gpt-4o'}}",
            ["429"],
        ),
        ("HTTP 503 Service Unavailable", ["500"]),
        ("the cart has 500 items", []),
        ("PoolTimeout: couldn't get a connection after 5.00 sec (req_77aa01b3e9)", ["pool"]),
        ("pool timeout", ["pool"]),
        ("error: the export button is the wrong colour", []),
        ("TypeError: Cannot read properties of undefined\n    at choices (/app/export/rows.js:1:5)", []),
        ('"choices" AND NOT (* -', ["choices"]),
        ("データベースに接続", ["japanese"]),
        ("ファイルを開けません", []),
        ("ПРЕВЫШЕН лимит", ["russian"]),
        ("zebra", []),
        ("urllib.error.HTTPError: HTTP Error 404: Not Found", []),
        ("HTTP Error 410: Gone", ["gone"]),
        ("shop.errors.LedgerError: disk full", []),
        ("LedgerError", ["ledger"]),
        ('* "', []),
    ],
)
def test_a_query_finds_what_bears_on_it_and_nothing_else(query, found):
    assert [each["id"] for each in search(LESSONS, query)] == found


def test_what_still_stands_ranks_first_and_a_blank_query_finds_all():
    entries = [{"condition": "llm 429", "stale": True}, {"condition": "llm quota"}, {"condition": "llm 429"}]
    assert search(entries, "429 from the LLM") == entries[::-1]
    assert search(entries, " ") == [entries[1], entries[2], entries[0]]


@settings(max_examples=60, deadline=None)
@given(st.text(st.characters() | st.sampled_from("\"'*-:^(){}\0\udc80 ")))
def test_any_text_is_just_text(text):
    entry = lesson("it", f"{text}\nwidget exploded")
    assert search([entry], f"widget exploded\n{text}") == [entry]
