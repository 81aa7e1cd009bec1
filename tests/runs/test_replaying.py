"""What cannot be replayed is refused for its true reason."""

from dataclasses import replace

import pytest

from hardknock_chaos.errors import UsageError
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.trials import Treatment
from hardknock_chaos.scheduler.commission import Commission
from hardknock_chaos.scheduler.replaying import replay
from tests.runs.parts import campaign


def test_a_patch_from_the_bridge_is_not_said_to_have_left_the_campaign(lab):
    result = RunResult.model_validate(lab.run(campaign("true")))
    patched = result.trials[0].model_copy(update={"treatment": Treatment(id="patch")})
    stored = replace(lab.stored(patched.id), trial=patched)
    for kind, cause in [
        ("experiment", "such patches are not stored"),
        ("run", "no longer has the candidate"),
    ]:
        with pytest.raises(UsageError, match=cause):
            replay(stored, result.model_copy(update={"kind": kind}), Commission())
