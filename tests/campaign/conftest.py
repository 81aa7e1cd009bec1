from textwrap import dedent

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import CampaignError


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "nightly.yaml"
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return load_campaign(file).model_copy(update={"typed": None})  # so that spellings compare equal

    return load


@pytest.fixture
def problems(load):
    def problems(content):
        with pytest.raises(CampaignError) as raised:
            load(content)
        return raised.value.problems

    return problems
