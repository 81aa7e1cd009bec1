from tests.dojo.repositories import make_repository


def contest(agents, task=None, **keys):
    """A campaign in which each agent, a shell command, gets one fault-free trial."""
    named = {name: {"command": each} if isinstance(each, str) else each for name, each in agents.items()}
    return {"agents": named, "task": task or {}, "controls": 1, **keys}


def controls(result):
    return {trial["agent"]: trial for trial in result["trials"] if trial["purpose"] == "control"}


def verdicts(result):
    return {agent: trial["verdict"] for agent, trial in controls(result).items()}


def caveats(result):
    return " ".join(caveat["text"] for caveat in result["caveats"])


def notes(lab, trial):
    return " ".join(event["text"] for event in lab.history(trial["id"]) if event["type"] == "note")


def patch_of(lab, trial):
    return lab.stored(trial["id"]).artifacts.patch


def repository(lab, files):
    return make_repository(lab.folder / "repo", files)
