import re
from pathlib import Path

import pytest

from hardknock_chaos.campaign.docgen import fault_reference
from hardknock_chaos.campaign.loading.annotations import keys_of
from hardknock_chaos.campaign.loading.ladders import Range
from hardknock_chaos.campaign.model.campaign import Agent, Campaign, Limits, Workspace
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.campaign.model.script import ScriptItem
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Check, Task

DOCS = Path(__file__).parents[3] / "docs/reference"
REFERENCE = (DOCS / "campaign.md").read_text()
SAMPLE = (Path(__file__).parents[1] / "samples" / "every-key.yaml").read_text()


def test_every_campaign_in_the_reference_loads(load, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    blocks = re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)
    campaigns = [load(block) for block in blocks if re.search(r"^agents?:", block, re.MULTILINE)]
    assert campaigns


@pytest.mark.parametrize(
    "model", [Campaign, Workspace, Agent, Limits, Task, Check, Service, ScriptItem, Profile, Range]
)
def test_the_reference_and_the_sample_name_every_key(model):
    assert [key for key in keys_of(model) if f"`{key}`" not in REFERENCE] == []
    assert [key for key in keys_of(model) if f"{key}:" not in SAMPLE] == []


def test_the_fault_page_is_current():
    mend = "python -m hardknock_chaos.campaign.docgen.fault_reference > docs/reference/faults.md"
    assert (DOCS / "faults.md").read_text() == fault_reference.render(), mend
