"""The agent of the cases in Python: `agent.py CASE ROUNDS SLEEP TIMEOUT`.

In each round it sleeps, and then does a little real work under a timeout. It exits 124 if that runs out.
Imports are few and late, since thousands of these are started."""

import _socket
import _thread
import os
import sys
import time

TIMED_OUT = 124
BODY = b'{"model":"m","messages":[{"role":"user","content":"hi"}]}'
HEAD = b"POST /v1/chat/completions?pause_ms=20 HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
HEAD %= len(BODY)
INSTANT_REPLIES, HAND_OFFS, IDLE_THREADS = 10, 100, 10

case, rounds, sleep, timeout = sys.argv[1], *map(int, sys.argv[2:])


def connect(variable):
    connection = _socket.socket()
    connection.settimeout(timeout)
    connection.connect(("127.0.0.1", int(os.environ[variable].split("/")[2].partition(":")[2])))
    return connection


def ask(connection, *pieces):
    for piece in pieces:
        connection.sendall(piece)
    reply = b""
    while b'"usage"' not in reply or not reply.endswith((b"}", b"\r\n0\r\n\r\n")):
        reply += connection.recv(4096) or sys.exit(f"The reply was cut short: {reply}")


def child():
    import subprocess

    try:  # With a pipe to read it makes one long wait, where it would otherwise poll.
        subprocess.run(["sh", "-c", os.environ["SPIN"]], stdout=subprocess.PIPE, timeout=timeout, check=True)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None


def upstream():
    ask(gateway, HEAD + BODY)


def instant():
    for _ in range(INSTANT_REPLIES):
        ask(gateway, HEAD + BODY)


def two_writes():
    ask(gateway, HEAD, BODY)


def outside():
    connection = connect("OUTSIDE_URL")
    ask(connection, HEAD + BODY)
    connection.close()


def hand_off():
    def answer():
        for _ in range(HAND_OFFS):
            there.acquire()
            sum(range(5000))
            back.release()

    there, back, never = locks = [_thread.allocate_lock() for _ in range(3)]
    for lock in locks:
        lock.acquire()
    for _ in range(IDLE_THREADS):  # They lengthen the time between the looks at the other two.
        _thread.start_new_thread(never.acquire, ())
    _thread.start_new_thread(answer, ())
    for _ in range(HAND_OFFS):
        sum(range(5000))
        there.release()
        if not back.acquire(timeout=timeout):
            raise TimeoutError


# It is kept open, since the kernel delays acknowledgements only once a connection has been in use.
gateway = connect("HK_LLM_URL") if "HK_LLM_URL" in os.environ else None
try:
    for _ in range(rounds):
        time.sleep(sleep)
        globals()[case]()
except TimeoutError:
    sys.exit(TIMED_OUT)
