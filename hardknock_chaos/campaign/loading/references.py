"""Checks what a campaign refers to: that each variable will be set, and each `forbid` rule can match."""

import os
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from hardknock_chaos.campaign.loading.hosts import Hosts
from hardknock_chaos.campaign.loading.service_reader import check_fallback, read_target
from hardknock_chaos.campaign.model.host import Host
from hardknock_chaos.campaign.model.task_source import TaskSource
from hardknock_chaos.campaign.model.variables import is_variable_name, names_in, service_variable
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.campaign.yaml.syntax import QUOTE_IT
from hardknock_chaos.common.settings import Match
from hardknock_chaos.errors import did_you_mean
from hardknock_chaos.faults.base import Target

_IN_A_CHECK = "Test for the act in a check. `call: {service: NAME}` forbids any connection."
_FOR_ALL = {"HK_CAMPAIGN_DIR", "HK_PYTHON"}
_IN_A_TRIAL = _FOR_ALL | {"HK_WORKSPACE", "HK_PROMPT", "HK_TRIAL_ID", "HOME", "TMPDIR", "PATH"}
_FILES_OF_CHECKS = {"HK_STDOUT", "HK_STDERR", "HK_PATCH", "HK_HISTORY", "HK_COMMITS", "HK_UNCOMMITTED"}
_ONLY_FOR = {
    "an agent": {"HK_TURN"},
    "a start service": {"HK_TRIAL_DIR", "HK_PORT"},
    "a stdio service": {"HK_TRIAL_DIR"},
    "a check": {"HK_TRIAL_DIR", "HK_EXIT_CODE", *_FILES_OF_CHECKS},
    "a drift": {"HK_TRIAL_DIR"},
    "an agent that is a server": {"HK_TURN", "HK_PORT", "HK_AGENT_URL"},
}
_SUFFIXES = {"stdio": "COMMAND", "tcp": "ADDRESS", "program": None}

# `${HK_X:-default}` is left alone: its writer knows that the name may be unset.
_IN_SHELL_TEXT = re.compile(r"(?<![\\$])\$(?:(HK_\w+)|\{(HK_\w+)\})", re.ASCII)


class References:
    """The checks of the variables, commands and services that a campaign's parts name."""

    def __init__(
        self, services: Node, hosts: Hosts, mistakes: Mistakes, runs_here: bool, source: TaskSource | None
    ) -> None:
        """Unless the campaign `runs_here`, nothing is asked of this machine's environment."""
        self._runs_here = runs_here
        self._hosts = hosts
        self._mistakes = mistakes
        self.targets = targets = {
            name: read_target(each, mistakes) for name, each in services.entries.items()
        }
        self._programs = {name: services[name]["program"].text for name in targets}
        self._in_a_trial = _IN_A_TRIAL | set(source.variable_names if source else ())
        self._of_checks = {"HK_TASK"} if source else set()
        owners = {"HK_AGENT_URL": "the agent's own address"}
        for name, target in targets.items():
            secret = services[name]["auth"]["secret_env"].text
            of_renewal = [service_variable(name, each) for each in ("TOKEN_URL", "REFRESH_TOKEN")]
            claimed = [secret, *of_renewal] if secret else []
            if target is None:
                self._in_a_trial |= {service_variable(name, each) for each in ("URL", "COMMAND", "ADDRESS")}
            elif suffix := _SUFFIXES.get(target.form, "URL"):
                claimed.append(service_variable(name, suffix))
            else:
                claimed.append(f"the program {services[name]['program'].text}")
            for variable in claimed:
                if variable in owners:
                    cause = f"the service '{name}' and {owners[variable]} would share {variable}"
                    fix = "Rename it: only A-Z and 0-9 tell names apart here."
                    mistakes.add(services[name].line, cause, fix if variable[:3] == "HK_" else "Keep one.")
                owners[variable] = f"the service '{name}'"
                self._in_a_trial.add(variable)

    def check(self, root: Node, agents: Node, tasks: Node) -> None:
        setup = root["workspace"]["setup"]
        self._check_command(setup, _FOR_ALL | self._of_host(setup), "setup")
        for agent in agents.entries.values():
            self._check_agent(agent)
        for task in tasks.entries.values():
            self._check_task(task)
        for service in root["services"].entries.values():
            self._check_service(service)
        for profile in root["profiles"].entries.values():
            for fault in profile["faults"].items:
                self._check_command(fault["run"], self._in_a_trial | _ONLY_FOR["a drift"], "a drift")
        for candidate in root["candidates"].entries.values():
            for agent in agents.entries.values():
                env = agent["env"].with_entries(candidate["env"].entries)
                self._check_agent(agent.with_entries({**candidate.entries, "env": env}))

    def _check_agent(self, agent: Node) -> None:
        party = "an agent that is a server" if agent.has("start") else "an agent"
        known = self._check_environment(agent, self._hosts.of_agent(agent), party)
        for key in ("command", "start"):
            self._check_command(agent[key], known, "an agent")
        self._check_command(agent["version"], _FOR_ALL | self._of_host(agent["version"]), "version")
        for file in agent["home_files"].entries.values():
            self._check_names(file, names_in(file.text), known, "an agent")

    def _check_service(self, service: Node) -> None:
        check_fallback(service, self.targets, self._mistakes)
        host = self._hosts.of_service(service)
        for address in (service["url"], service["tcp"]):
            for name in names_in(address.text):
                if name not in host.variables:
                    self._note_unset(address, name)
        secret = service["auth"]["secret_env"]
        if is_variable_name(secret.text) and not host.variables.get(secret.text, "").strip():
            self._note_unset(secret, secret.text)
        for command in (service["reset"], service["auth"]["refresh"]):
            self._check_command(command, self._in_a_trial | self._of_host(command), command.label)
        for form in ("start", "stdio"):
            if service.has(form):
                party = f"a {form} service"
                self._check_command(service[form], self._check_environment(service, host, party), party)

    def _check_task(self, task: Node) -> None:
        known = self._check_environment(task, self._hosts.of_task(task), "a check")
        for check in task["checks"].items:
            self._check_command(check["run"] if check.entries else check, known, "a check")
        for mutant in task["mutants"].entries.values():
            self._check_command(mutant, self._in_a_trial | _ONLY_FOR["an agent"], "a mutant")
        for rule in task["forbid"].items:
            for kind, call in (("call", rule["call"]), ("twice", rule["twice"])):
                if (named := call["service"]).text and not named.is_null and named.text not in self.targets:
                    cause = f"unknown service '{named.text}'"
                    self._mistakes.add(named.line, cause, did_you_mean(named.text, self.targets))
                elif call.entries and not self.targets:
                    cause = "no service is declared, so this rule could never match"
                    self._mistakes.add(call.line, cause, "Add the service under `services`.")
                elif rule.has(kind) and self.targets:
                    self._check_reach(kind, call)

    def _check_reach(self, kind: str, call: Node) -> None:
        named = call["service"].text
        obstacles = [
            (target := self.targets[name]) and _out_of_reach(kind, call, target, self._programs[name])
            for name in ([named] if named in self.targets else self.targets)
        ]
        if all(obstacles) and (first := obstacles[0]):
            self._mistakes.add(call.line, f"{first[0]}, so this rule could never match", first[1])

    def _of_host(self, command: Node) -> set[str]:
        if self._runs_here:
            return set(os.environ)
        return {*_shell_names(command), *(name for item in command.items for name in names_in(item.text))}

    def _check_environment(self, owner: Node, host: Host, party: str) -> set[str]:
        """Check `pass_env` and `env`, and return every name that the party's commands can use."""
        known = self._in_a_trial | _ONLY_FOR[party] | (self._of_checks if party == "a check" else set())
        for name, value in owner["env"].entries.items():
            if name.startswith("HK_") and name in known:
                self._mistakes.add(value.line, f"{name} is set by hardknock-chaos", "Use another name.")
        known |= host.file.values.keys()
        listed = owner["pass_env"]
        for passed in listed.items or ([] if listed.is_null else [listed]):
            known.add(passed.text)
            if is_variable_name(passed.text) and passed.text not in host.variables:
                self._note_unset(passed, passed.text)
        for value in owner["env"].entries.values():
            self._check_names(value, names_in(value.text), known, f"the env of {party}")
            self._check_braces(value, known)
        return known | owner["env"].entries.keys()

    def _check_command(self, command: Node, known: Collection[str], party: str) -> None:
        program = command.items[0] if command.items else command
        if program.text.isspace() or (command.items and program.value == ""):
            self._mistakes.add(program.line, "the command is empty", "Fill it in.")
        elif program.text.startswith(("\u201c", "\u2018", "\u201e")):
            self._mistakes.add(program.line, "the command is in curly quotes", "Use straight ones.")
        elif command.items and re.match(r"-|\$\(|[\w.-]+ [^/]*$|[\w.-]+ +[-$./]", program.text):
            cause = f"YAML reads this as a list, whose program would be '{program.text}'"
            self._mistakes.add(program.line, cause, f"Give each argument its own item. Or: {QUOTE_IT}")
        unassigned = [name for name in _shell_names(command) if not re.search(rf"\b{name}=", command.text)]
        self._check_names(command, unassigned, known, party)
        runs_a_shell = any(re.fullmatch(r"-[a-z]*c", item.text) for item in command.items)
        for item in command.items:
            self._check_names(item, names_in(item.text), known, party)
            if not runs_a_shell:
                self._check_braces(item, known)

    def _check_braces(self, node: Node, known: Collection[str]) -> None:
        if (match := re.match(r"\$(\w+)", node.text)) and match[1] in known:
            cause = f"{match[0]} would be passed as it stands, since no shell reads this value"
            self._mistakes.add(node.line, cause, f"Write ${{{match[1]}}}.")

    def _check_names(self, node: Node, names: Iterable[str], known: Collection[str], party: str) -> None:
        for name in names:
            if name in known:
                continue
            cause = f"{name} is never set for {party}"
            if not re.fullmatch(r"\w+", name):
                cause, fix = "${ is not followed by a name and }", "Write ${NAME}, or $${ for a literal ${."
            elif others := [other for other, own in _ONLY_FOR.items() if name in own]:
                fix = f"It is only for {' or '.join(others)}."
            elif name == "HK_TASK":
                fix = "It is only for the checks of a `task_set`, since it holds the expected answer."
            elif name.startswith("HK_"):
                fix = did_you_mean(name, [each for each in known if each.startswith("HK_")])
            elif name not in os.environ and get_close_matches(name, known, 1, 0.8):
                fix = did_you_mean(name, known)
            else:
                fix = "Add it to `pass_env`, or write $${ for a literal ${."
            self._mistakes.add(node.line, cause, fix)

    def _note_unset(self, node: Node, name: str) -> None:
        if not self._runs_here:
            return
        near = get_close_matches(name.upper(), os.environ.keys(), 1, 0.85)
        fix = f"Did you mean '{near[0]}'?" if near else f"Set it first: export {name}=..."
        self._mistakes.add(node.line, f"{name or '${'} is not set in the environment", fix)


def _shell_names(command: Node) -> list[str]:
    return [plain or braced for plain, braced in _IN_SHELL_TEXT.findall(command.text)]


def _out_of_reach(kind: str, call: Node, target: Target, program: str) -> tuple[str, str] | None:
    """Why a `call` or `twice` rule fits nothing that this service can get, and the fix."""
    given = {key: call[key].text for key in Match.model_fields if call.has(key) and call[key].text}
    method, tool = given.get("method", "*"), given.get("tool", "*")
    if target.form == "tcp":
        if kind == "twice" or given.keys() - {"method"} or not fnmatchcase("connection", method.lower()):
            return "what a tcp service is sent is not read", _IN_A_CHECK
    elif target.form == "program":
        if "model" in given:
            return "a program's run has no model", "Remove `model`."
        if not fnmatchcase(program, tool):
            return f"the `tool` of a program is its name, {program}", "A subcommand goes under `method`."
        if method.startswith(f"{program} "):
            return "a `method` starts after the program's name", f"Write {method.removeprefix(program)[1:]}."
    elif " " in method:
        return "only a program's `method` has several words", "Write one rule for each method."
    elif target.form == "stdio" and "path" in given:
        return "calls to a stdio service have no path", "Remove `path`. An MCP tool goes under `tool`."
    elif target.form == "stdio" and "model" in given:
        return "calls to a stdio service name no model", "Remove `model`."
    elif target.form == "script" and "tool" in given:
        return "a scripted model runs no tool", "Declare the service that runs the tool, and name that."
    return None
