"""The mistakes of a campaign that would show its rows to a shell or an agent, or would leave them unused."""

import re
from collections.abc import Iterator

from hardknock_chaos.campaign.commands.needs import commands_of, files_of
from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.task_set import WHOLE_SET
from hardknock_chaos.campaign.model.task_source import TaskSource
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.campaign.model.variables import names_in
from hardknock_chaos.campaign.templates.text import Fields, fields_in, has_field
from hardknock_chaos.common.settings import Command, text_of
from hardknock_chaos.faults.drift import Drift

_SHELL = re.compile(r"(.*/)?(ba|da|z|k|a|fi)?sh")
_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|node|perl|ruby)|\$\{HK_PYTHON\}")


def misuses_of_rows(campaign: Campaign, source: TaskSource, fields: Fields) -> Iterator[tuple[str, str]]:
    """The cause and the fix of each. `fields` are those of any one row."""
    task = campaign.tasks[WHOLE_SET]
    if source.speaks_through_prompt and not any(map(fields_in, task.prompts)):
        fix = f'Write one like `prompt: "{{question}}"`. The rows have: {", ".join(fields)}.'
        yield "the prompt names no field, so the agent would be asked the same in every task", fix
    candidates = campaign.candidates.values()
    agents = [
        *campaign.agents.values(),
        *(Agent(command=each.command) for each in candidates if each.command),
    ]
    for path in {each.resolve() for agent in agents for each in files_of(agent, campaign)}:
        if path in (each.resolve() for each in task.answer_files):
            fix = "Take it out of the agent's command and `files`. The agent gets its row in HK_PROMPT."
            yield f"the agent is given {path.name}, which holds the expected answers", fix

    parts: list[Agent | Service | Task] = [*agents, task, *campaign.services.values()]
    commands = [command for part in parts for command in commands_of(part) if command]
    faults = (fault for profile in campaign.profiles.values() for fault in profile.faults)
    commands += [fault.run for fault in faults if isinstance(fault, Drift)]
    variables = [
        pair for env in (*(p.env for p in parts), *(c.env for c in candidates)) for pair in env.items()
    ]
    from_a_row = {"HK_PROMPT", *source.variable_names}
    from_a_row |= {name for name, text in variables if from_a_row.intersection(names_in(text))}
    for command in commands:
        if name := next((each for each in names_in(_code_in(command)) if each in from_a_row), None):
            fix = f'Let the code read the variable itself, as a shell does with "${name}", without braces.'
            yield f"${{{name}}} would paste a row's text into the code that {command[0]} runs", fix
    for text in (*map(text_of, commands), *(value for _, value in variables)):
        names = () if "HK_TASK" in text else fields_in(text.replace("${", "$"))
        if name := next((each for each in names if has_field(each, fields)), None):
            fix = "A check finds the row in the JSON file $HK_TASK, and an agent its prompt in $HK_PROMPT."
            yield f"{{{name}}} is never filled in a command or a variable, as in {text[:60]!r}", fix


def _code_in(command: Command) -> str:
    """The item of a list that a shell or an interpreter runs as code. Nothing is pasted into a string."""
    option = None
    for position, item in enumerate(() if isinstance(command, str) else command[:-1]):
        if option and re.fullmatch(option, item):
            return command[position + 1]
        if _SHELL.fullmatch(item) or _INTERPRETER.fullmatch(item):
            option = r"-[a-z]*c[a-z]*" if _SHELL.fullmatch(item) else r"-[A-Za-z]*[ce]|--eval"
        elif not item.startswith("-") and option and not command[position - 1].endswith("o"):
            option = None  # A script's own options follow.
    return ""
