import json
import math

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.common.units import exact_duration, parse_duration
from hardknock_chaos.errors import CampaignError
from tests.campaign.yaml.test_real_files import CLEAN

SPLICES = [*"[]{}:,-#&*!|>'\"\t\n\\ %?", "null", "<<: ", "${", "1e999", "[]", "{}", "{sweep: [1]}", "\\ud800"]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30)
WRITERS = [json.dumps, yaml.safe_dump, lambda data: yaml.safe_dump(data, default_flow_style=True)]


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), st.sampled_from(SPLICES)), max_size=3)
)
def test_any_damage_gives_a_campaign_or_an_explanation(tmp_path, edits):
    text = CLEAN
    for start, length, splice in edits:
        text = text[:start] + splice + text[start + length :]
    (file := tmp_path / "c.yaml").write_bytes(text.encode())
    try:
        assert load_campaign(file).agents
    except CampaignError as error:
        assert error.problems
        assert all(problem.cause and problem.fix for problem in error.problems)


@given(
    TEXT, st.sampled_from(WRITERS), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]), st.booleans()
)
def test_any_prompt_arrives_as_written(tmp_path, prompt, write, encoding, crlf):
    text = write({"agent": {"command": "x"}, "task": {"prompt": prompt}})
    (file := tmp_path / "c.yaml").write_bytes(text.replace("\n", "\r\n" if crlf else "\n").encode(encoding))
    assert load_campaign(file).tasks["task"].prompt == prompt


@given(st.integers(0, 10**13))
def test_a_written_duration_reads_back(microseconds):
    assert round(parse_duration(exact_duration(microseconds / 1e6)) * 1e6) == microseconds


@given(
    st.tuples(*[st.integers(0, 999)] * 4), st.sampled_from(["{}h{}m{}s{}ms", "{} Hours {} min {} sec {} MS"])
)
def test_the_parts_of_a_duration_add_up(parts, form):
    hours, minutes, seconds, milliseconds = parts
    expected = hours * 3600 + minutes * 60 + seconds + milliseconds / 1000
    assert math.isclose(parse_duration(form.format(*parts)), expected)


@given(st.text("0123456789.,-+e msh\u0663", max_size=8))
def test_any_text_is_a_duration_or_gets_a_fix(text):
    try:
        assert 0 <= parse_duration(text) < math.inf
        assert not set(text) & set(",-+\u0663")
    except ValueError as error:
        assert len(str(error).splitlines()) == 2
