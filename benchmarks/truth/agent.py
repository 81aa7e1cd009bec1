"""What a generated agent does. A simulated trial imports `behave`, and a real one runs this file."""

import json
import os
import random
import socket
import time
from collections.abc import Generator

Action = tuple[str, str, str, str | None, str | None] | float
"""A request (service, method, path, idempotency key and token), or a wait in seconds."""
Reply = tuple[int, bytes] | None
"""None if the connection broke."""

POISON, LOGIN = "/poison", "/login"


def behave(agent: dict, luck: str, prompt: str | None = None) -> Generator[Action, Reply, tuple[int, str]]:
    """`agent` is a `grammar.Agent` as JSON. It returns its exit code and its work: good, bad or endless."""
    agent = agent["by_kind"].get(prompt, agent)
    rng, budget = random.Random(luck), agent["budget"]
    code, is_good = 0, rng.random() >= agent["flake"]
    hides = agent["hides"] if rng.random() < agent["hidden_share"] else None
    session = _Session(agent)
    for number, step in enumerate(_steps_taken(agent, rng), 1):
        token = yield from session.prepare(number)
        method, key = "POST" if step["writes"] else "GET", f"key-{number}" if step["keyed"] else None
        request = step["service"], method, f"/{step['name']}", key, token
        reply = yield request
        if agent["renews"] == "on_401" and reply and reply[0] == 401:
            yield from session.log_in()
            reply = yield (request := (*request[:4], session.token))
        if not _is_ok(reply) and rng.random() < step["shaky"]:
            is_good = False
        retries = step["retries"] if budget is None else min(step["retries"], budget)
        failures = 0
        while failures < retries and not _is_ok(reply) and not (reply and b"quota" in reply[1]):
            failures += 1
            budget = None if budget is None else budget - 1
            yield step["wait"]
            reply = yield request
        if not _is_ok(reply) and step["gives_up"] == "repeat":
            failures += 1
            reply = yield request
        if _is_ok(reply) and failures in step["dips"] and rng.random() < 0.5:
            is_good = False
        if not _is_ok(reply) and step["gives_up"] == "exit":
            code, is_good = 1, False
            break
        is_good = is_good and (_is_ok(reply) or not step["needed"])
    if is_good:
        return 0, "endless" if rng.random() < agent["unchecked"] else "good"
    if hides == "service":
        yield "store", "GET", POISON, None, None
    if hides == "slow":
        yield agent["lingers"]
    return (0, "endless") if hides == "check" else (code, "bad")


class _Session:
    """An agent's token, and the pauses in which it ages."""

    def __init__(self, agent: dict) -> None:
        self._agent = agent
        self.token: str | None = None
        self._age = self._lifetime = 0.0

    def prepare(self, step: int) -> Generator[Action, Reply, str | None]:
        """Do what comes before a step, and return the token for it."""
        renews, pause, soon = self._agent["renews"], self._agent["pause"], self._lifetime - 5
        if step > 1 and pause:
            yield pause
            self._age += pause
        due = {"in_time": soon, "in_vain": soon, "by_habit": self._agent["habit"]}.get(renews)
        if renews and (step == 1 or (due is not None and self._age >= due)):
            yield from self.log_in()
        return self.token

    def log_in(self) -> Generator[Action, Reply, None]:
        reply = yield "api", "POST", LOGIN, None, None
        issued = json.loads(reply[1]) if reply else {}
        self._age, self._lifetime = 0.0, issued["expires_in"]
        if self.token is None or self._agent["renews"] != "in_vain":
            self.token = issued["access_token"]


def _steps_taken(agent: dict, rng: random.Random) -> list[dict]:
    steps = [step for step in agent["steps"] if not step["skipped"] or rng.random() >= step["skipped"]]
    return rng.sample(steps, len(steps)) if agent["shuffles"] else steps


def _is_ok(reply: Reply) -> bool:
    return reply is not None and reply[0] == 200


def _send(service: str, method: str, path: str, key: str | None, token: str | None) -> Reply:
    """By hand, since importing an HTTP client would double the cost of a trial."""
    host, port = os.environ[f"HK_{service.upper()}_URL"].removeprefix("http://").split(":")
    head = [f"{method} {path} HTTP/1.1", f"Host: {host}", "Content-Length: 0", "Connection: close"]
    head.append(f"X-Trial: {os.environ['HK_TRIAL_ID']}")
    if key:
        head.append(f"Idempotency-Key: {key}")
    if token:
        head.append(f"Authorization: Bearer {token}")
    try:
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall("\r\n".join([*head, "", ""]).encode())
            answer = connection.makefile("rb").read()
    except ConnectionError:
        return None
    return (int(answer.split()[1]), answer.partition(b"\r\n\r\n")[2]) if answer else None


def main() -> int:
    agent, reply = json.loads(os.environ["AGENT"]), None
    actions = behave(agent, os.environ["HK_TRIAL_ID"], os.environ.get("HK_PROMPT"))
    try:
        while True:
            action = actions.send(reply)
            reply = _send(*action) if isinstance(action, tuple) else time.sleep(action)
    except StopIteration as end:
        code, work = end.value
    with open("work.txt", "w") as file:  # noqa: PTH123 - pathlib is slow to import
        file.write(work)
    return code


if __name__ == "__main__":
    raise SystemExit(main())
