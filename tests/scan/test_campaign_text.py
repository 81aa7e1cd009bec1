import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.yaml.document import compose
from hardknock_chaos.campaign.yaml.nodes import Mistakes
from hardknock_chaos.scan.campaign_text import campaign_text

TRAPS = [
    "yes",
    "null",
    "~",
    "",
    " a",
    "a ",
    "a #b",
    "a: b",
    "1",
    "1.5",
    "1e3",
    "1:30",
    "<<",
    "${X}",
    "it's",
    '"',
    "\\",
]
TRAPS += [
    "a\nb\n",
    "\r",
    "\t",
    "é😀",
    "\x85\u2028\ufeff",
    "a, b",
    "- a",
    "...",
    "---",
    "!x",
    "*",
    "2027-01-01",
    "x " * 90,
]
texts = st.sampled_from(TRAPS) | st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]))


def as_data(node):
    if node.is_scalar:
        return None if node.is_null else node.text
    if isinstance(node.value, list):
        return [as_data(item) for item in node.items]
    return {key: as_data(value) for key, value in node.entries.items()}


@settings(max_examples=40, deadline=None)
@given(st.lists(texts, max_size=6), st.dictionaries(texts, texts, max_size=4))
@example(TRAPS, dict(zip(TRAPS, TRAPS, strict=True)))
def test_any_text_of_the_user_reads_back_as_it_was(words, names):
    mapping = {
        "agent": {"command": words, "env": names},
        "services": {name: {"url": url} for name, url in names.items()},
        "task": {"checks": words},
    }
    text = campaign_text(mapping)
    mistakes = Mistakes("campaign.yaml")
    assert as_data(compose(text, mistakes)) == mapping
    assert not mistakes
    assert yaml.safe_load(text) == mapping


def test_the_file_loads_and_says_how_to_use_it(tmp_path):
    down = {"kind": "http_error", "service": "llm", "status": 503, "at": {"sweep": "each"}}
    mapping = {
        "profiles": {"llm-down": {"expect": "stop", "faults": [down]}},
        "repeats": 1,
        "clock": "skip",
        "agent": {"command": ["python", "agent.py", "Refund order #7"]},
        "services": {"llm": {"url": "http://127.0.0.1:1/v1", "replay": "strict", "cassette": "c.json"}},
    }
    (file := tmp_path / "campaign.yaml").write_text(text := campaign_text(mapping))
    assert yaml.safe_load(text) == mapping
    assert list(yaml.safe_load(text)) == ["clock", "agent", "services", "repeats", "profiles"]
    assert load_campaign(file).profiles["llm-down"].expect == "stop"
    assert all(words in text for words in ("hardknock-chaos run", "needs no key", "To record again"))
