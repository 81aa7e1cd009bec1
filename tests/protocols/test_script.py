"""What the scripted model refuses, and how it goes through its script, in every dialect."""

import json

import pytest

from hardknock_chaos.protocols.models.base import ToolCall, Turn
from hardknock_chaos.protocols.models.script import Branch, Player, Refusal
from tests.protocols.test_model_dialects import ask, every_dialect
from tests.support.dialects import ANTHROPIC, CHAT, CONVERSE, GEMINI, INVOKE, RESPONSES

READ, SAVE = ToolCall("read", {}), ToolCall("save", {"n": 1})
SCRIPT = [Turn(calls=[READ, SAVE]), Turn("Done here.")]
BOTH = ("calls", ["a", "b"])


def request(dialect, *entries, system=None, opening="Go."):
    """A conversation of ("user" or "model", TEXT), ("calls", IDS) and ("results", {ID: TEXT})."""
    entries, names = [("user", opening), *entries], ("read", "save")
    items = [each for kind, value in entries for each in _SHAPES[dialect](kind, value)]
    if dialect is GEMINI:
        tools = [{"functionDeclarations": [{"name": each} for each in names]}]
        return ask(dialect, contents=items, tools=tools, systemInstruction={"parts": [{"text": system}]})
    if dialect is CONVERSE:
        tools = {"tools": [{"toolSpec": {"name": each}} for each in names]}
        return ask(dialect, messages=items, toolConfig=tools, system=[{"text": system}])
    tools = [{"name": each, "function": {"name": each}} for each in names]
    if dialect is RESPONSES:
        return ask(dialect, input=items, tools=tools, instructions=system)
    if dialect is CHAT:
        return ask(dialect, messages=[{"role": "developer", "content": system}, *items], tools=tools)
    return ask(dialect, messages=items, tools=tools, system=system)


def _role(kind):
    return "user" if kind in ("user", "results") else "assistant"


def _chat(kind, value):
    if kind == "results":
        return [{"role": "tool", "tool_call_id": call, "content": text} for call, text in value.items()]
    said = {"tool_calls": [{"id": each} for each in value]} if kind == "calls" else {"content": value}
    return [{"role": _role(kind), **said}]


def _responses(kind, value):
    if kind == "results":
        return [
            {"type": "function_call_output", "call_id": call, "output": text} for call, text in value.items()
        ]
    if kind == "calls":
        return [{"type": "function_call", "call_id": each} for each in value]
    return _chat(kind, value)


def _in_blocks(text, call, result, key="content", model="assistant"):
    def shape(kind, value):
        make = {"calls": lambda: map(call, value), "results": lambda: map(result, value, value.values())}
        blocks = list(make[kind]()) if kind in make else [text(value)]
        return [{"role": _role(kind).replace("assistant", model), key: blocks}]

    return shape


_SHAPES = {
    CHAT: _chat,
    RESPONSES: _responses,
    **dict.fromkeys(
        (ANTHROPIC, INVOKE),
        _in_blocks(
            lambda text: {"type": "text", "text": text},
            lambda call: {"type": "tool_use", "id": call},
            lambda call, text: {"type": "tool_result", "tool_use_id": call, "content": text},
        ),
    ),
    GEMINI: _in_blocks(
        lambda text: {"text": text},
        lambda call: {"functionCall": {"name": "read"}},
        lambda call, text: {"functionResponse": {"name": "read", "response": {"output": text}}},
        "parts",
        "model",
    ),
    CONVERSE: _in_blocks(
        lambda text: {"text": text},
        lambda call: {"toolUse": {"toolUseId": call}},
        lambda call, text: {"toolResult": {"toolUseId": call, "content": [{"text": text}]}},
    ),
}


def play(player, dialect, *entries, flaw=None, **options):
    return player.move(request(dialect, *entries, **options), dialect, lambda: flaw)


@every_dialect
@pytest.mark.parametrize(
    "entries",
    [
        [("results", {"a": "ok"})],
        [BOTH],
        [BOTH, ("user", "Never mind.")],
        [BOTH, ("results", {"a": "ok"})],
        [BOTH, ("results", {"a": "ok", "b": "ok", "c": "ok"})],
        [BOTH, ("results", {"a": "ok"}), ("model", "Well."), ("user", "Go on.")],
    ],
)
def test_a_call_with_no_result_and_a_result_with_no_call_are_refused(dialect, entries):
    with pytest.raises(Refusal, match=r"(?i)tool|function"):
        play(Player(SCRIPT), dialect, *entries)


@every_dialect
def test_a_result_must_come_straight_after_its_call_except_in_responses(dialect):
    entries = BOTH, ("user", "Wait."), ("results", {"a": "ok", "b": "ok"})
    if dialect is RESPONSES:
        assert play(Player(SCRIPT), dialect, *entries).turn == SCRIPT[1]
    else:
        with pytest.raises(Refusal):
            play(Player(SCRIPT), dialect, *entries)


def test_a_chain_of_responses_keeps_its_script_and_knows_its_calls():
    player = Player([Turn("Other."), Branch("Go", SCRIPT)])
    first = play(player, RESPONSES)
    reply = json.loads(RESPONSES.play(request(RESPONSES), [first.turn], first.number).body)

    def answer(calls, previous=reply["id"]):
        results = _responses("results", dict.fromkeys(calls, "ok"))
        return player.move(
            ask(RESPONSES, input=results, previous_response_id=previous), RESPONSES, lambda: None
        )

    calls = [each["call_id"] for each in reply["output"]]
    assert answer(calls).turn == SCRIPT[1]
    with pytest.raises(Refusal, match=f"No tool output found for function call {calls[1]}"):
        answer(calls[:1])
    with pytest.raises(Refusal, match="not found"):
        answer(calls, "resp_00000007")


@every_dialect
def test_the_first_matching_script_answers_and_each_keeps_its_own_place(dialect):
    player = Player(
        [Turn("1"), Branch("^Route", [Turn("r1"), Turn("r2")]), Turn("2"), Branch("Rou", [Turn("x")])]
    )
    later = ("model", "..."), ("user", "Route")
    said = [
        play(player, dialect, system="Route this."),
        play(player, dialect),
        play(player, dialect, *later, opening="Route"),
        play(player, dialect, *later),
        play(player, dialect, opening="A Route"),
    ]
    assert [each.turn.say for each in said] == ["r1", "1", "r2", "2", "x"]
    assert len({each.number for each in said}) == len(said)
    with pytest.raises(Refusal, match="No `when`"):
        play(Player([Branch("Route", SCRIPT)]), dialect)


@every_dialect
@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("continue", ["Done here."] * 2),
        ("retry", [[SAVE], "Done here."]),
        ("stop", ["I cannot go on: the tool save failed."] * 2),
    ],
)
def test_after_a_tools_error_it_goes_on_retries_that_call_alone_or_stops(dialect, policy, expected):
    player, failed = Player(SCRIPT, policy), [BOTH, ("results", {"a": "ok", "b": "Error: disk"})]
    play(player, dialect)
    second = play(player, dialect, *failed)
    assert play(player, dialect, *failed).turn == second.turn
    answered = (
        [("calls", ["c"]), ("results", {"c": "ok"})] if policy == "retry" else [("model", "."), ("user", "?")]
    )
    third = play(player, dialect, *failed, *answered)
    assert [each.turn.say or each.turn.tool_calls for each in (second, third)] == expected
    assert (second.ignores, third.ignores) == ("save" if policy == "continue" else None, None)


def test_it_retries_three_times():
    player, failed = (
        Player([Turn(call="read"), Turn("Done.")], "retry"),
        [("calls", ["a"]), ("results", {"a": "failed"})],
    )
    said = [play(player, CHAT, *failed * count).turn.say for count in range(6)]
    assert said == [""] * 4 + ["I cannot go on: the tool read failed."] * 2


@pytest.mark.parametrize(
    ("text", "has_failed"),
    [
        *(
            (each, True)
            for each in ("An error occurred", "ValueError: x", '{"isError": true}', '{"error": "busy"}')
        ),
        *((each, True) for each in ("<returncode>2</returncode>", "Process exited with code 1")),
        *(
            (each, False)
            for each in ("3 passed, 0 failed", '{"error": null}', '{"isError": false}', '{"error": ""}')
        ),
        *((each, False) for each in ("<returncode>0</returncode>", "errors.py", "x" * 300 + " error")),
    ],
)
def test_a_failure_is_told_from_the_opening_of_a_result(text, has_failed):
    play(player := Player(SCRIPT), CHAT)
    assert bool(play(player, CHAT, BOTH, ("results", {"a": text, "b": "ok"})).ignores) == has_failed


@every_dialect
@pytest.mark.parametrize(
    ("flaw", "entries", "expected"),
    [
        ("unknown_tool", [BOTH, ("results", {"a": "ok", "b": "No such thing."})], [SAVE]),
        ("bad_arguments", [BOTH, ("results", {"a": "ok", "b": "Not valid JSON."})], [SAVE]),
        ("max_tokens", [BOTH, ("results", {"a": "ok", "b": "ok"})], []),
        ("max_tokens", [("model", "..."), ("user", "Again.")], [READ, SAVE]),
        ("no_answer", [("model", "..."), ("user", "Again.")], [READ, SAVE]),
    ],
)
def test_it_makes_a_spoiled_call_again_only_if_the_agent_did_not_pass_it_off_as_done(
    dialect, flaw, entries, expected
):
    play(player := Player(SCRIPT), dialect, flaw=flaw)
    assert list(play(player, dialect, *entries).turn.tool_calls) == expected


def test_asked_to_go_on_with_a_text_that_was_cut_it_gives_the_rest():
    play(player := Player([Turn("one two."), Turn("Next.")]), CHAT, flaw="max_tokens")
    more = [("model", "..."), ("user", "Go on.")]
    assert [play(player, CHAT, *more * count).turn.say for count in (1, 2)] == ["two.", "Next."]
