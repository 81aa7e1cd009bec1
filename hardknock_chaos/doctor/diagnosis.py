"""Turns one fault-free trial into advice about its campaign. No I/O."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.clock.library import CannotSkip
from hardknock_chaos.common.units import counted
from hardknock_chaos.doctor.clock_advice import clock_advice
from hardknock_chaos.doctor.observer import Observed
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.drop_tool import DropTool
from hardknock_chaos.history import Checked, Exchange, History, Noted, Printed, Requested
from hardknock_chaos.protocols.recognise import base_urls
from hardknock_chaos.results import Caveat, Record, Trial

_MAX_CALLS_LISTED = 8
_NO_FILE = r"can't open file|No such file|Cannot find module"
_BROKEN_CHECK = r"can't open file|[Ss]yntax ?[Ee]rror|unexpected EOF"
_SANDBOX_SYMPTOM = (
    f"{_NO_FILE}|No module named",
    "A sandbox hides the campaign's folder and your home. List what the agent needs there in its `files`, "
    'and name it as "$HK_CAMPAIGN_DIR/FILE".',
)
_SYMPTOMS = (
    (
        _NO_FILE,
        'The agent starts in a worktree. Name its own files as "$HK_CAMPAIGN_DIR/FILE", or set `workspace`.',
    ),
    (
        r"No module named|not found$",
        "The agent gets your PATH and nothing else. Activate its environment, or add to `pass_env`.",
    ),
    (
        r"(?i:api[_ ]key)|KeyError: '[A-Z_]+'",
        "The agent gets none of your variables. Name those that it needs in `pass_env`.",
    ),
    (
        r"EOFError|(?i:not a (tty|terminal))|\[[yY]/[nN]\]",
        "The agent asks for input, and its stdin is closed. Use its non-interactive mode.",
    ),
    (
        r"(?i)(?<![a-z])(log|sign) ?in(?![a-z])",
        "The agent has an empty HOME. Give it its settings in `home_files`.",
    ),
)


class ServiceUse(Record):
    """What the agent did with one service."""

    service: str
    reached: bool
    steps: int
    replayed: int
    """How many replies came from a recording."""
    calls: dict[str, int]
    models: list[str]
    tools_offered: list[str]
    tools_called: list[str]
    tokens: int | None


class Diagnosis(Record):
    """The doctor's result: the trial, the use of each service, and the problems found."""

    trial: Trial
    services: list[ServiceUse]
    problems: list[Caveat]
    """Those marked `unsound` would keep a run from giving an answer."""
    exit_code: int


def diagnose(
    campaign: Campaign,
    trial: Trial,
    history: History,
    observed: Observed,
    caveats: Sequence[Caveat] = (),
    cannot_skip: CannotSkip | None = None,
) -> Diagnosis:
    """`caveats` are what a run would say of the checks. They are included only if the trial succeeds."""
    exchanges: dict[str, list[Exchange]] = {name: [] for name in campaign.services}
    for exchange in history.exchanges():
        exchanges[exchange.request.service].append(exchange)
    uses = {name: _use(name, own) for name, own in exchanges.items() if own or _is_expected(campaign, name)}
    unreached = [name for name, use in uses.items() if not use.reached]
    if trial.cause == "upstream_trouble" or (trial.cause == "service_failed" and trial.agent_started):
        text = "The trouble was with a service, so this trial says nothing about the agent."
        fix = "Mend that, and run the doctor again."
        problems = [Caveat(code="trial_broke", text=text, fix=fix, unsound=True)]
    else:
        problems = [] if trial.succeeded else [_failure(campaign, trial, history, observed)]
        if trial.verdict != "error":
            reached_none = len(unreached) == len(uses)
            problems += [_unreached(campaign, trial, name, reached_none=reached_none) for name in unreached]
    if addresses := [f"{host}:{port}" for host, port in sorted(observed.bypasses)]:
        text = f"The agent connected to {', '.join(addresses)} directly, where no fault can strike."
        fix = "If that traffic matters, declare it under `services`."
        problems.append(Caveat(code="traffic_around_gateway", text=text, fix=fix))
    problems += [_of_note(campaign, note) for note in history.of(Noted) if note.text not in trial.reason]
    if trial.succeeded:
        said = {problem.text for problem in problems}
        problems += [caveat for caveat in caveats if caveat.text not in said]
        for name, profile in campaign.profiles.items():
            for fault in profile.faults:
                if fault.service and exchanges[fault.service] and (why := _out_of_reach(fault, history)):
                    text = f"In the profile {name}, {fault.kind} would not fire: {why}."
                    fix = "Compare its `at`, `match` and `tool` with the calls that are listed above."
                    problems.append(Caveat(code="fault_never_fired", text=text, fix=fix, unsound=True))
    problems += filter(None, [clock_advice(campaign, trial, cannot_skip)])
    unsound = any(problem.unsound for problem in problems)
    exit_code = ExitCode.NO_SOUND_ANSWER if unsound else ExitCode.OK
    if trial.verdict == "error":
        exit_code = ExitCode.HARNESS
    return Diagnosis(trial=trial, services=list(uses.values()), problems=problems, exit_code=exit_code)


def _use(service: str, exchanges: Sequence[Exchange]) -> ServiceUse:
    requests = [exchange.request for exchange in exchanges]
    replies = [exchange.reply for exchange in exchanges if exchange.reply]
    work = [request for request in requests if not request.housekeeping and request.attempt == 1]
    tokens = [
        count for reply in replies for count in (reply.input_tokens, reply.output_tokens) if count is not None
    ]
    calls = Counter(request.tool or f"{request.method} {request.path or ''}".strip() for request in work)
    called = [request.tool for request in work if request.tool]
    return ServiceUse(
        service=service,
        reached=bool(exchanges),
        steps=len(work),
        replayed=sum(reply.source == "recording" for reply in replies),
        calls=dict(calls.most_common(_MAX_CALLS_LISTED)),
        models=sorted({request.model for request in requests if request.model}),
        tools_offered=sorted({tool for request in requests for tool in request.tools_offered or ()}),
        tools_called=sorted({*called, *(tool for reply in replies for tool in reply.tool_calls or ())}),
        tokens=sum(tokens) if tokens else None,
    )


def _failure(campaign: Campaign, trial: Trial, history: History, observed: Observed) -> Caveat:
    printed = [line.text for line in history.of(Printed)][-20:]
    symptoms = (_SANDBOX_SYMPTOM, *_SYMPTOMS) if campaign.isolation == "sandbox" else _SYMPTOMS
    fixes = (fix for pattern, fix in symptoms for line in printed if re.search(pattern, line))
    if trial.cause != "timed_out" and not trial.cancelled:
        fix = _split_path(campaign, [trial.reason, *printed]) or next(fixes, _about_checks(trial, history))
        text = "The trial did not pass, so a run would skip its profiles."
        return Caveat(code="controls_failed", text=text, fix=fix, unsound=True)
    seen = [trial.explanations.get(name, "") for name in ("hang", "backing_off")]
    if observed.last_programs:
        # Samples are taken in real time, so the last may be from before a hang that was skipped.
        when = "Last seen running" if trial.skipped_ms else "Still running"
        seen.append(f"{when}: {', '.join(observed.last_programs)}.")
    if printed:
        seen.append(f"It last printed: {printed[-1]}")
    fix = next(fixes, "If it needs longer, raise agent.timeout. If it is a server, use agent.start.")
    text = " ".join(filter(None, seen)) or trial.reason
    return Caveat(code="controls_failed", text=text, fix=fix, unsound=True)


def _split_path(campaign: Campaign, said: Sequence[str]) -> str | None:
    """Advice if the output names the campaign's folder only as far as its first space."""
    head, space, _ = str(campaign.folder).partition(" ")
    if space and any(re.search(rf"{re.escape(head)}(['\":]|$)", line) for line in said):
        return 'The campaign\'s folder has a space in its path, so quote it: "$HK_CAMPAIGN_DIR/FILE".'
    return None


def _about_checks(trial: Trial, history: History) -> str | None:
    if trial.cause != "check_rejected":
        return None
    rejected = next(check for check in history.of(Checked) if check.outcome == "rejected")
    if re.search(_BROKEN_CHECK, rejected.output.strip().rpartition("\n")[2]):
        return "The check itself may be broken: see its spelling. In a [list], quote one that has a comma."
    return "Checks see the snapshot plus the agent's patch, without the files that git ignores."


def _is_expected(campaign: Campaign, name: str) -> bool:
    return not campaign.services[name].may_go_unused or _is_struck(campaign, name)


def _unreached(campaign: Campaign, trial: Trial, name: str, *, reached_none: bool) -> Caveat:
    service, agent = campaign.services[name], campaign.agents[trial.agent]
    sdk_variables = tuple(base_urls(service.protocol, ""))
    own = [each for each in sdk_variables if each in agent.env]
    host = urlsplit(service.url or "").hostname
    if service.configured:
        file = service.configured.file.path.name
        fix = f"Have the agent read {file} in its working folder, or name the file in its command."
    elif service.form == "stdio":
        fix = f"Have the agent start ${service_variable(name, 'COMMAND')} as its MCP server."
    elif service.form == "tcp":
        fix = f"Have the agent connect to ${service_variable(name, 'ADDRESS')}."
    elif service.form == "program":
        fix = f"The agent must find {service.program} through PATH: an absolute path goes around it."
    elif own and "${HK_" not in agent.env[own[0]]:
        fix = f"The agent's `env` sets {own[0]}, which leads around the gateway. Remove it."
    elif service.intercept:
        fix = f"It calls another host, or cannot be intercepted. Give it ${service_variable(name, 'URL')}."
    else:
        first = next(each for each, other in campaign.services.items() if other.protocol == service.protocol)
        of_sdk = sdk_variables[:1] if first == name else ()
        fix = f"Have the agent call ${' or $'.join([*of_sdk, service_variable(name, 'URL')])}."
        if service.url:
            if service.protocol is None:
                fix += " For a provider's SDK, set `protocol`."
            fix += f" If {host or 'the address'} is hard-coded, set `intercept: true`."
    return Caveat(
        code="service_not_reached",
        text=f"The agent never reached {name} through the gateway.",
        fix=fix,
        unsound=_is_struck(campaign, name) or reached_none,
    )


def _of_note(campaign: Campaign, note: Noted) -> Caveat:
    if note.code == "links_to_itself" and _is_struck(campaign, note.service):
        text = f"{note.text} Until then, a run's trials are inconclusive."
        return Caveat(code="unseen_call", text=text, unsound=True)
    return Caveat(code="trial_note", text=note.text)


def _is_struck(campaign: Campaign, service: str | None) -> bool:
    return any(fault.service == service for each in campaign.profiles.values() for fault in each.faults)


def _out_of_reach(fault: Fault, history: History) -> str | None:
    if isinstance(fault, DropTool):
        requests = (request for request in history.of(Requested) if request.service == fault.service)
        offered = {tool for request in requests for tool in request.tools_offered or ()}
        if offered and fault.tool and not any(fnmatchcase(tool, fault.tool) for tool in offered):
            return f"the model is offered no tool named {fault.tool}"
        # After its last call, an agent may still list the tools, or ask its model once more.
        if (calls := fault.steps_in(history)) + 1 < fault.at:
            return f"it starts at tool call {fault.at}, and the agent made {counted(calls, 'tool call')}"
        return None
    if (steps := fault.steps_in(history)) < fault.at:
        return f"it starts at step {fault.at}, and the agent took {counted(steps, 'matching step')}"
    return None
