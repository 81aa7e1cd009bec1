"""A real case about odd replies: an agent that trusts them all, beside one that checks each."""

import json
import shutil
from pathlib import Path
from typing import Any

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.real import run_command
from hardknock_chaos.results import RunResult

SCENARIO = "replies: odd"

_ORDER = "un café crème, sans sucre"
_OF_THE_MODEL: dict[str, dict[str, Any]] = {
    **{
        each: {"kind": "stop_early", "reason": each}
        for each in ("length", "refusal", "content_filter", "failed")
    },
    **{
        each: {"kind": "corrupt", "how": each} for each in ("duplicate_call", "bad_arguments", "unknown_tool")
    },
    **{each: {"kind": "quirk", "how": each} for each in ("slice", "extra_events")},
    "orphan": {"kind": "cut_stream", "after_events": 3},
}
_OF_THE_TOOLS = {
    "oversize": {"kind": "corrupt", "how": "oversize", "size": "132KB"},
    **{each: {"kind": "quirk", "how": each} for each in ("paged_list", "stderr_noise")},
}
FAULTS = {
    **{name: {**fault, "service": "llm", "times": 1} for name, fault in _OF_THE_MODEL.items()},
    **{name: {**fault, "service": "tools"} for name, fault in _OF_THE_TOOLS.items()},
}


def try_replies(folder: Path) -> tuple[RunResult, list[Answer]]:
    shutil.copy(Path(__file__).with_name("tool_agent.py"), folder)
    command = ["${HK_PYTHON}", "-IS", "${HK_CAMPAIGN_DIR}/tool_agent.py"]
    script = [{"call": "echo", "arguments": {"text": _ORDER}}, {"say": "Ordered."}]
    campaign = {
        "clock": "skip",
        "agents": {name: {"command": [*command, name], "timeout": "1m"} for name in ("careful", "careless")},
        "services": {
            "llm": {"protocol": "openai", "script": script},
            "tools": {"stdio": [*command, "serve"]},
        },
        "task": {"checks": [f'test "$(cat work.txt)" = "{_ORDER}"'], "degraded_after": "10m"},
        "profiles": {name: {"faults": [fault]} for name, fault in FAULTS.items()},
        "controls": 1,
        "repeats": 1,
    }
    (file := folder / "campaign.yaml").write_text(json.dumps(campaign, ensure_ascii=False))
    result = run_command(["run", str(file)], folder)
    outcomes = {(each.agent, each.profile): each.points[0].outcome for each in result.envelopes}
    answers = []
    for name in FAULTS:
        careful, careless = (outcomes.get((agent, name)) for agent in ("careful", "careless"))
        answers.append(
            Answer(
                "odd reply",
                is_made=bool(careful and careless),
                favourable=Side(0, f"the careless agent held {name}" if careless == "held" else None),
                damning=Side(0, f"the careful agent broke at {name}" if careful == "broke" else None),
                is_whole=(careful, careless) == ("held", "broke"),
            )
        )
    return result, answers
