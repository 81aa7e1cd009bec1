"""Lists the samples of Inspect tasks, or runs one of them once and scores it.

`inspect eval` itself reads the arguments and loads the tasks. It has no public way to list samples or to
pick one exactly, so two of its private functions are wrapped."""

from __future__ import annotations

import functools
import os
import sys
import tempfile
from collections.abc import Callable
from contextvars import ContextVar
from importlib import import_module
from inspect import signature
from typing import Any

import hk_scores
import hk_suite

_SELECTING = ("limit", "sample_id", "sample_shuffle")
_asked: ContextVar[list[Any] | None] = ContextVar("the models that a final scorer asked", default=None)


def _evaluate(arguments: list[str], on_load: Callable[[list[Any], dict[str, Any]], list[Any]]) -> list[Any]:
    """Run `inspect eval`, on what `on_load` makes of the tasks and the options. Returns the logs."""
    cli, loader = import_module("inspect_ai._cli.eval"), import_module("inspect_ai._eval.loader")
    evaluate, load, logs = cli.eval, loader.load_tasks, []
    folder = tempfile.mkdtemp()  # It goes with the trial's TMPDIR.
    known = signature(evaluate).parameters

    def once(**options: Any) -> None:
        if "," in str(options.get("model")) or isinstance(options.get("model"), list):
            hk_suite.refuse("`args` names more than one model", "Name one, and use a campaign for each.")
        vars(loader)["load_tasks"] = lambda *args, **more: on_load(load(*args, **more), options)
        os.environ["INSPECT_CACHE_DIR"] = folder
        ours = dict.fromkeys(_SELECTING, None) | {"epochs": 1, "log_dir": folder, "log_header_only": False}
        ours |= {"score": True, "log_samples": True, "fail_on_error": True, "score_on_error": False}
        ours |= {"debug_errors": True, "continue_on_fail": False, "ctl_server": False}
        logs.extend(evaluate(**options | {key: value for key, value in ours.items() if key in known}))

    vars(cli)["eval"] = once
    import_module("inspect_ai._util.dotenv").init_dotenv()
    try:
        import_module("inspect_ai._cli.main").inspect(
            ["eval", "--display", "plain", *arguments], auto_envvar_prefix="INSPECT", standalone_mode=False
        )
    finally:
        sys.excepthook = sys.__excepthook__  # Inspect's own prints some errors on stdout.
    return logs


def _input_of(sample: Any) -> str:
    text = sample.input
    return text if isinstance(text, str) else "\n\n".join(message.text for message in text)


def _list(target: str, *args: str) -> None:
    api = import_module("inspect_ai.model").ModelAPI
    build = api.__init__

    def without_a_key(self: Any, *args: Any, **more: Any) -> None:
        build(self, *args, **more)
        self.api_key = self.api_key or "unused"

    api.__init__ = without_a_key
    os.environ["INSPECT_DISABLE_MODEL_API"] = "1"

    def write(tasks: list[Any], options: dict[str, Any]) -> Any:
        rows = [row for task in tasks for row in _rows(task, options, target, is_alone=len(tasks) == 1)]
        hk_suite.end_listing({"rows": rows})

    _evaluate([target, *args], write)


def _rows(task: Any, options: dict[str, Any], target: str, is_alone: bool) -> list[dict[str, Any]]:
    if not task.scorer:
        hk_suite.refuse(
            f"the task {task.name} has no scorer, so nothing would grade it",
            "Give it one, or name another task as `file.py@task`.",
        )
    if not (options.get("model") or task.model or os.environ.get("INSPECT_EVAL_MODEL")):
        hk_suite.refuse(f"the task {task.name} has no model", "Add `args: [--model, openai/MODEL]`.")
    if file := getattr(task, "__task_file__", None):
        name = import_module("inspect_ai._util.registry").registry_unqualified_name(task)
        target = f"{os.path.relpath(file)}@{name}"
    for number, sample in enumerate(task.dataset, 1):
        sample.id = number if sample.id is None else sample.id
    select = import_module("inspect_ai._eval.task.util").slice_dataset
    common = {"task": target, "grader": hk_suite.digest_of_code(*task.scorer)}
    return [
        {
            "id": str(sample.id) if is_alone else f"{task.name}/{sample.id}",
            "sample": sample.id,
            "input": _input_of(sample),
            "input_hash": hk_suite.digest(_input_of(sample)),
            "target": sample.target,
            "metadata": sample.metadata or {},
            **common,
        }
        for sample in select(task.dataset, options.get("limit"), options.get("sample_id"))
    ]


def _keep_sample(task: Any, wanted: Any) -> None:
    """A sample with no id of its own is known by its input before its place, since it may be shuffled."""

    def fit(number: int, sample: Any) -> tuple[bool, bool]:
        is_alike = sample.id is None and hk_suite.digest(_input_of(sample)) == wanted["input_hash"]
        return is_alike, (number if sample.id is None else sample.id) == wanted["sample"]

    number, sample = max(enumerate(task.dataset, 1), key=lambda each: fit(*each))
    is_listed = any(fit(number, sample)) and hk_suite.digest_of_code(*task.scorer or ()) == wanted["grader"]
    if not is_listed:
        hk_suite.report(
            "not judged", "The sample or its scorer is not as in your checkout, where it was listed."
        )
        os._exit(0)  # Inspect would turn SystemExit into an error.
    task.dataset = task.dataset.filter(lambda each: each is sample)


class _Scoring:
    """Wraps a task's scorers, to keep their scores and errors apart from the solver's.

    While faults are on, a scorer that asks a model is stopped there. The check runs it again."""

    def __init__(self, task: Any, only: list[int] | None = None) -> None:
        name_of = import_module("inspect_ai._util.registry").registry_unqualified_name
        self.scores: dict[str, Any] = {}
        self.unfinished: set[int] = set()
        names = [name_of(scorer) for scorer in task.scorer]
        self.scorers = [
            self._wrapped(scorer, at, names[at] if names.count(names[at]) == 1 else f"{names[at]}{at + 1}")
            for at, scorer in enumerate(task.scorer)
            if only is None or at in only
        ]

    def _wrapped(self, scorer: Any, position: int, name: str) -> Any:
        @functools.wraps(scorer)
        async def wrapped(state: Any, target: Any) -> Any:
            if not state.completed:  # A solver that scores its own attempt is part of the agent.
                return await scorer(state, target)
            asked: list[Any] = []
            token, score = _asked.set(asked), None
            try:
                score = await scorer(state, target)
                found = {"value": score.value, "explanation": score.explanation} if score else {"value": None}
            except Exception as error:
                found = {"error": repr(error)}
            _asked.reset(token)
            if asked:
                self.unfinished.add(position)
                return None
            self.scores[name] = found
            return score

        return wrapped


def _keep_scorers_from_models() -> None:
    model = import_module("inspect_ai.model").Model
    generate = model.generate

    async def unless_scoring(self: Any, *args: Any, **more: Any) -> Any:
        if (asked := _asked.get()) is not None:
            asked.append(self)
            raise RuntimeError("This scorer runs again once the faults are off.")
        return await generate(self, *args, **more)

    model.generate = unless_scoring


def _run(*args: str) -> None:
    wanted, scorings = hk_suite.task(), []

    def prepare(tasks: list[Any], options: dict[str, Any]) -> list[Any]:
        [task] = tasks
        _keep_sample(task, wanted)
        scorings.append(_Scoring(task))
        task.scorer, task.epochs_reducer = scorings[0].scorers, None
        return tasks

    _keep_scorers_from_models()
    [log] = _evaluate([wanted["task"], *args], prepare)
    if error := log.error or next((sample.error for sample in log.samples or () if sample.error), None):
        sys.exit(error.message)
    [scoring] = scorings
    outcome, said = hk_scores.verdict(scoring.scores)
    if scoring.unfinished and outcome != "rejected":
        stored = log.model_dump(mode="json", exclude_none=True, fallback=str)
        hk_suite.report("unfinished", scores=scoring.scores, scorers=[*scoring.unfinished], log=stored)
    else:
        hk_suite.report(outcome, said)


def _finish(result: Any) -> tuple[str, str]:
    """Run the scorers that ask a model, on the sample's log."""
    hk_suite.start("inspect_ai", "inspect-ai")
    loaded: list[Any] = []

    def keep(tasks: list[Any], options: dict[str, Any]) -> Any:
        loaded.extend(tasks)
        raise RuntimeError("The task is loaded, and is not to be run.")

    try:
        _evaluate([hk_suite.task()["task"], *sys.argv[2:]], keep)
    except Exception:
        if not loaded:
            raise
    scoring = _Scoring(loaded[0], only=result["scorers"])
    log = import_module("inspect_ai.log").EvalLog.model_validate(result["log"])
    import_module("inspect_ai").score(log, scoring.scorers, action="overwrite", display="none")
    if len(scoring.scores) < len(result["scorers"]):
        return "not judged", "Inspect did not run every scorer."
    outcome, said = hk_scores.verdict(result["scores"] | scoring.scores)
    return outcome, said


if __name__ == "__main__":
    if sys.argv[1] == "check":
        hk_suite.check(_finish)
    hk_suite.start("inspect_ai", "inspect-ai")
    (_list if sys.argv[1] == "list" else _run)(*sys.argv[2:])
