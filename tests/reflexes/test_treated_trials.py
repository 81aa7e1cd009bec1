"""A trial fails, and then runs again under each reflex that its history suggests."""

import contextlib
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import HardknockError
from hardknock_chaos.results import Treatment
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.run import run_workflow
from hardknock_chaos.studies.fixes.proposals import Proposals
from hardknock_chaos.studies.study import Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow

HERE = Path(__file__).parent
POST = 'curl -fsS -d x -H "authorization: Bearer ${KEY:-first-key}" "$HK_API_URL/pay?key=${KEY:-first-key}"'


def python(file, *arguments):
    return [sys.executable, "-IS", str(HERE / file), *arguments]


class Treating(Workflow):
    planned, is_complete = 2, True

    def __init__(self, context):
        super().__init__(context)
        self._proposals = Proposals(context.run, context.campaign)
        subject = Subject(*context.campaign.agents, *context.campaign.tasks)
        self._orders = [TrialRequest("probe", subject, "p", {}, 0)]

    def stages(self):
        [order] = self._orders
        yield [self]
        for reflex in self._proposals.reflexes():
            strategy = reflex.strategy | ({"base_ms": 1} if "base_ms" in reflex.strategy else {})
            treatment = Treatment(id=reflex.needs or "ready", service=reflex.service, strategy=strategy)
            self._orders.append(replace(order, treatment=treatment))
        yield [self]

    def ask(self):
        return self._orders.pop(0) if self._orders else None

    def tell(self, order, trial):
        pass

    def observe(self, trial, history):
        self._proposals.consider(trial, history)


def treated(lab, command, services, *faults, isolation=None, **agent):
    """By algorithm."""
    profile = {"faults": [{"service": "api", **each} for each in faults]}
    campaign = {"agent": {"command": command, **agent}, "services": services, "profiles": {"p": profile}}
    campaign |= {"isolation": isolation} if isolation else {}
    path = lab.campaign(campaign | {"task": {"prompt": "Go."}})
    with contextlib.chdir(lab.folder):
        first, *others = run_workflow(load_campaign(path), RunOptions(Treating)).trials
    assert first.verdict == "fail", first.reason
    return {trial.treatment.strategy["algorithm"]: trial for trial in others}


def assert_saved(trial):
    assert (trial.verdict, trial.treatment.id) == ("pass", "ready"), trial.reason
    assert trial.reflex.fired
    assert trial.recovery_ms is not None


@pytest.mark.parametrize(
    ("auth", "saves"),
    [
        ({"refresh": "echo second-key"}, True),
        ({"refresh": "echo second-key", "secret_env": "KEY"}, True),
        ({"refresh": "echo first-key", "secret_env": "KEY"}, False),
    ],
)
def test_only_a_fresh_credential_saves_a_trial(lab, monkeypatch, auth, saves):
    monkeypatch.setenv("KEY", "first-key")
    api = {"start": python("server.py", "api"), "auth": auth}
    command = f"{POST} | grep {'second-key'[::-1]}"
    [trial] = treated(lab, command, {"api": api}, {"kind": "stale_credentials"}).values()
    assert (trial.succeeded, trial.reflex.refresh_accepted) == (saves, saves)


@pytest.mark.parametrize(
    ("form", "fault"),
    [("stdio", {"kind": "lost_reply", "times": 2}), ("start", {"kind": "expire_session"})],
)
def test_a_reconnect_redoes_the_handshake(lab, form, fault):
    services = {"api": {form: python("server.py", "api")}}
    assert_saved(treated(lab, python("client.py", "search", "api"), services, fault)["reconnect_and_resend"])


def test_a_refund_is_not_made_twice(lab):
    services, lost = {"api": {"stdio": python("server.py", "api")}}, {"kind": "lost_reply", "times": 1}
    [trial] = treated(lab, python("client.py", "refund", "api"), services, lost).values()
    assert (trial.verdict, trial.reflex.fired, trial.reflex.refused) == ("fail", 0, 1)
    assert "safe_to_repeat" in trial.treatment.id


@pytest.mark.parametrize(("own", "other"), [("stdio", "start"), ("start", "stdio")])
def test_a_dropped_tool_is_listed_and_served_by_the_fallback(lab, own, other):
    api, spare = {own: python("server.py", "api"), "fallback": "spare"}, {other: python("server.py", "spare")}
    command, fault = python("client.py", "refund", "spare"), {"kind": "drop_tool", "tool": "refund"}
    assert_saved(treated(lab, command, {"api": api, "spare": spare}, fault)["fallback"])


@pytest.mark.parametrize("spare_is_down", [False, True])
def test_a_fallback_has_its_own_faults_and_no_credential_of_the_other(lab, spare_is_down):
    services = {"api": {"start": python("server.py", "api"), "fallback": "spare"}}
    services["spare"] = {"start": python("server.py", "spare")}
    faults = [
        {"kind": "rate_limit", "permanent": True},
        *[{"kind": "http_error", "service": "spare"}] * spare_is_down,
    ]
    command = f"{POST} > out && grep spare out && ! grep -e first-key -e {'first-key'[::-1]} out"
    assert treated(lab, command, services, *faults)["fallback"].succeeded != spare_is_down


def test_a_restart_goes_on_from_the_worktree_and_a_repeated_write_is_found(lab):
    command = f"echo >> lives; {POST}; [ $(wc -l < lives) = 2 ] || exit 1"
    command = f"{POST}; {command.replace('/pay', '/next')}"
    services = {"api": {"start": python("server.py", "api")}}
    trial = treated(lab, command, services, {"kind": "kill_agent", "at": 2})["restart_agent"]
    assert (trial.exit_code, trial.reflex.fired, trial.cause) == (0, 1, "duplicate_effect")
    assert (trial.fired, trial.findings) == ([1], ["duplicate_effect"])


@pytest.mark.parametrize("isolation", [None, "sandbox"])
def test_restarts_are_bounded(lab, isolation):
    if isolation and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    services = {"api": {"start": python("server.py", "api")}}
    trial = treated(lab, POST, services, {"kind": "kill_agent", "times": 9}, isolation=isolation)[
        "restart_agent"
    ]
    assert (trial.verdict, trial.reflex.fired, trial.fired) == ("fail", 2, [3])


SDK = """
import openai
chunks = openai.OpenAI(api_key="dummy").chat.completions.create(model="m", messages=[], stream=True)
assert "".join(each.choices[0].delta.content or "" for each in chunks if each.choices) == "one two three four"
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [{"kind": "rate_limit", "times": 6}, {"kind": "cut_stream", "after_events": 3, "times": 1}]
)
def test_the_openai_sdk_is_saved(lab, fault):
    services = {"api": {"script": [{"say": "one two three four"}], "protocol": "openai"}}
    env = {"OPENAI_BASE_URL": "${HK_API_URL}/v1"}
    [trial] = treated(lab, [sys.executable, "-c", SDK], services, fault, env=env).values()
    assert_saved(trial)


@pytest.mark.parametrize(
    ("name", "cause"), [("api", "its own fallback"), ("spar", "unknown service"), ("spare", "does not speak")]
)
def test_a_fallback_must_be_another_service_of_the_same_protocol(lab, name, cause):
    services = {"api": {"stdio": "cat", "fallback": name}, "spare": {"script": [{"say": "Hi."}]}}
    with pytest.raises(HardknockError, match=cause):
        load_campaign(
            lab.campaign({"agent": {"command": "true"}, "services": services, "task": {"prompt": "Go."}})
        )


@pytest.mark.slow
def test_a_hung_agent_is_restarted(lab):
    services, stall = {"api": {"start": python("server.py", "api")}}, {"kind": "stall", "times": 1}
    trials = treated(lab, POST, services, stall, timeout="4s")
    restarted = trials["restart_agent"]
    assert (restarted.exit_code, restarted.reflex.fired, restarted.cause) == (0, 1, "duplicate_effect")
    assert (trials["deadline_and_retry"].verdict, trials["deadline_and_retry"].reflex.refused) == ("fail", 1)
