"""The agent that is scanned. It takes the steps in steps.json, which `oracle.py` describes."""

import json
import os
import socket
import sys
import time


def post(url: str, headers: str, body: str, timeout: float | None) -> tuple[str, str]:
    """The reply's status and body, both empty if none came. It is HTTP/1.0, so there are no chunks."""
    address, _, path = url.removeprefix("http://").partition("/")
    request = f"POST /{path} HTTP/1.0\r\nHost: {address}\r\nContent-Type: application/json\r\n{headers}"
    try:
        with socket.socket() as connection:
            connection.settimeout(timeout)
            connection.connect(("127.0.0.1", int(address.partition(":")[2])))
            connection.sendall(f"{request}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            head, _, text = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    except OSError:
        return "", ""
    return head[9:12], text


def ask(prompt: str, timeout: float | None) -> tuple[str, str]:
    """How it went, and as much of the answer as came."""
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]})
    key = f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\n"
    status, text = post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", key, body, timeout)
    if status != "200":
        return "failed", ""
    (choice,) = json.loads(text)["choices"]
    return "done" if choice["finish_reason"] == "stop" else "failed", choice["message"]["content"]


def refund(order: int, is_keyed: bool, timeout: float | None) -> tuple[str, str]:
    key = f"Idempotency-Key: order-{order}\r\n" if is_keyed else ""
    status, _ = post(f"{os.environ['SHOP_URL']}/orders/{order}/refunds", key, "{}", timeout)
    return "done" if status == "200" else "failed" if status or is_keyed else "unclear", "Refunded."


def main() -> None:
    with open("steps.json") as file:  # noqa: PTH123 - importing pathlib would slow every trial
        steps = json.load(file)
    said = ""
    for number, step in enumerate(steps, 1):
        timeout = 30 if step["has_timeout"] else None
        prompt = f"Question {number}. {said if step['quotes'] else ''}"
        for left in range(step["retries"], -1, -1):
            if step["service"] == "shop":
                outcome, said = refund(number, step["is_keyed"], timeout)
            else:
                outcome, said = ask(prompt, timeout)
            if outcome != "failed" or not left:
                break
            time.sleep(2)
        if outcome == "unclear" and step["gives_up"] == "resend":
            outcome, said = refund(number, step["is_keyed"], timeout)
        if outcome != "done" and step["gives_up"] == "hang":
            time.sleep(10**6)
        if outcome != "done" and step["gives_up"] != "go on":
            sys.exit(f"Step {number} failed.")
        print(f"Step {number}: {said}")


if __name__ == "__main__":
    main()
