"""A campaign whose agent survives one 429 for each attempt that it has to spare."""


def campaign(attempts=2, **settings):
    ask = """curl -fsS "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}'"""
    return {
        "name": "night",
        "agent": {"command": " || ".join([ask] * attempts)},
        "services": {"llm": {"script": [{"say": "Done."}]}},
        "task": {"degraded_after": "1m"},
        "controls": 1,
        "repeats": 1,
        "profiles": {"throttled": {"faults": [{"kind": "rate_limit", "times": {"sweep": [1, 2]}}]}},
    } | settings
