from pathlib import Path

import pytest

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.store import open_evidence
from hardknock_chaos.history import History
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.studies.fixes.identity import scope_of
from tests.studies.fixes.simulation import context_in, except_in, proposal, record, verified

FILE = Path("/campaigns/nightly.yaml")


def run(id, *reflexes, campaign="nightly", **fields):
    fields |= {"seed": 1, "target": 0.8, "confidence": 0.95, "started_at": "2026-01-01T00:00:00Z"}
    return RunResult(run=id, campaign=campaign, status="complete", exit_code=0, reflexes=reflexes, **fields)


def control(id="t-c", **fields):
    return Trial(id=id, purpose="control", agent="agent", task="task", verdict="pass", **fields)


def using(version, model):
    trials = [control(models={"latest": [model]})] if model else []
    return {"pins": {"agents": {"agent": {"version": version}}}, "trials": trials}


async def test_two_runs_at_once_are_merged_and_a_contradiction_disarms(tmp_path):
    context = context_in(tmp_path)
    supported = verified(context)
    refuted = verified(context, except_in("timed", lambda order: {"verdict": "fail"}))
    async with open_evidence(tmp_path) as one, open_evidence(tmp_path) as other:
        await one.save_run(run("r-1", supported), FILE)
        await one.set_armed("x-1", True)
        await one.save_run(run("r-1", supported), FILE)
        await other.save_run(run("r-0", proposal()), FILE)
        assert await one.load_reflex("x-1") == supported.model_copy(update={"armed": True})

        await other.save_run(run("r-2", refuted), FILE)
        await one.save_run(run("r-1", supported.model_copy(update={"armed": True})), Path("/moved.yaml"))
        [stored] = await other.reflexes()
        assert (stored.status, stored.armed, record(stored, "gain").wins) == ("contradicted", False, 12)
        assert stored.cited == supported.cited | refuted.cited
        assert await one.reflex_campaign("x-1") == Path("/moved.yaml")
        with pytest.raises(UsageError, match="not supported"):
            await one.set_armed("x-1", True)


async def cited(evidence):
    return [trial for (trial,) in await evidence.database.query("SELECT trial FROM citations")]


async def test_a_proposal_that_its_only_run_withdrew_is_forgotten_with_its_citations(tmp_path):
    early = proposal(provenance={"trials": ["t-a"]})
    async with open_evidence(tmp_path) as evidence:
        await evidence.save_run(run("r-1", early), FILE)
        for id in ("t-a", "t-b"):
            await evidence.save_trial("r-1", control(id), Artifacts(History(), b"", b"", b""))
        assert await cited(evidence) == ["t-a"]
        await evidence.save_run(run("r-1"), FILE)
        assert (await evidence.reflexes(), await cited(evidence)) == ([], [])

        for result in (run("r-1", early), run("r-2", early), run("r-2"), run("r-1")):
            await evidence.save_run(result, FILE)
        assert await evidence.reflexes() == [early]


async def test_it_is_stale_while_the_agent_or_model_is_another(tmp_path):
    first = using("1", "m1")
    reflex = proposal(scope=scope_of("agent", first["pins"], first["trials"], "api"))
    async with open_evidence(tmp_path) as evidence:
        await evidence.save_run(run("r-0", reflex, **first), FILE)
        await evidence.save_run(run("r-1", campaign="other", **using("9", "m1")), Path("/other.yaml"))
        assert not (await evidence.load_reflex("x-1")).stale
        for version, model, stale in [
            ("2", "m1", True),
            ("1", "m1", False),
            ("1", "m2", True),
            ("1", None, True),
        ]:
            await evidence.save_run(run("r-2", **using(version, model)), FILE)
            assert (await evidence.load_reflex("x-1")).stale == stale
        with pytest.raises(UsageError, match="stale"):
            await evidence.set_armed("x-1", True)
