"""Unmodified programs wait for hours of the trial's time, and no time of ours."""

import shutil
import sys
from pathlib import Path

import pytest

PYTHON = {
    "sleep": "time.sleep(1000)",
    "asyncio": "import asyncio; asyncio.run(asyncio.sleep(1000))",
    "event": "import threading; threading.Event().wait(1000)",
    "another thread": "import threading; t = threading.Timer(1000, int); t.start(); t.join(5000)",
    "a forked child": "os.wait() if os.fork() else (time.sleep(1000), os._exit(0))",
    "a terminal": "import select; select.select([os.openpty()[0]], [], [], 1000)",
    "a connection that is not accepted": (
        "import select, socket; server = socket.create_server(('127.0.0.1', 0));"
        "select.select([socket.create_connection(server.getsockname())], [], [], 1000)"
    ),
    "after an alarm in real time": (
        "import signal; signal.signal(14, lambda *_: 0); signal.setitimer(0, 0.001); sum(range(10**6));"
        "time.sleep(1000)"
    ),
}


def test_every_wait_of_the_c_library_lasts_as_long_as_it_was_asked_to(skipping, compiled):
    source = Path(__file__).with_name("waits.c").read_text()
    run = skipping(compiled(source))
    results = [line.split() for line in run.output.splitlines()]
    assert len(results) == source.count("    TRY("), run
    assert [each for each in results if each[1] != "1" or not 940 <= int(each[2]) < 1060] == []


@pytest.mark.parametrize("code", PYTHON.values(), ids=PYTHON)
def test_python(skipping, code):
    clocks = "(time.time(), time.monotonic(), os.times().elapsed)"
    report = f"print(*(y - x for x, y in zip(a, {clocks})), time.process_time())"
    script = f"import os, time; a = {clocks}\n{code}\n{report}"
    *waited, cpu = map(float, skipping(sys.executable, "-S", "-c", script).output.split())
    assert waited == pytest.approx([1030] * 3, abs=30.1)
    assert cpu < 60


def test_node(skipping):
    if not shutil.which("node"):
        pytest.skip("needs node")
    script = """
        const at = Date.now();
        AbortSignal.timeout(1e6).onabort = () => (console.log(Date.now() - at), process.exit());
        setTimeout(() => {}, 5e6);
    """
    run = skipping("node", "-e", script)
    assert 999_000 < int(run.output) < 1_060_000


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("timeout 1000 sleep 5000", 124),
        ("timeout 5000 sleep 1000", 0),
        ("(sleep 1000 && touch done &) ; until test -f done; do sleep 505; done", 0),
        ("sleep 5 & kill -STOP $!; sleep 1000; kill -CONT $!; wait $!", 0),
        ("exec perl -e 'alarm 1000; exec qw(sleep 5000)'", -14),
    ],
)
def test_shell(skipping, command, exit_code):
    run = skipping("sh", "-c", command)
    assert (run.exit_code, run.note) == (exit_code, None)
    assert 940 < run.skipped <= 1010


def test_files_age_by_the_trials_clock(skipping):
    script = """
        touch -d @1000000000 ancient; touch old; stat -c %y old
        sleep 3600; touch new; sleep 0.2; stat -c %y old
        touch -d '30 minutes ago' backdated
        echo $(find . -name '[a-z]*' ! -name 'clock-*' -mmin -5) / $(find . -type f -mmin +25 -mmin -35)
        stat -c %Y ancient
    """
    before, after, ages, ancient = skipping("sh", "-c", script).output.splitlines()
    assert (after, ages, ancient) == (before, "./new / ./backdated", "1000000000")


def test_a_program_with_address_sanitizer_still_starts(skipping, compiled):
    assert skipping(compiled("int main(void) { return 7; }", "-fsanitize=address")).exit_code == 7


def test_a_program_built_for_musl_still_works(skipping, compiled):
    source = """
        #include <pthread.h>
        #include <unistd.h>
        int main(void) {
            pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
            pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
            pthread_mutex_lock(&lock);
            return pthread_cond_timedwait(&condition, &lock, &(struct timespec){1}) && !usleep(1000) ? 7 : 1;
        }
    """
    run = skipping(compiled(source, compiler="musl-gcc"))
    assert (run.exit_code, run.output, run.skipped) == (7, "", 0)


@pytest.mark.slow
def test_a_program_that_keeps_waking_is_named(skipping):
    run = skipping("perl", "-e", "select undef, undef, undef, 0.5 for 1..2200")
    assert "perl keeps waking" in run.note


def test_an_alarm_interrupts_the_main_thread_while_others_are_woken_too(skipping):
    script = """if True:
        import os, signal, threading, time
        def tick():
            while time.monotonic() < began + 15_500:
                time.sleep(100 - (time.monotonic() - began) % 100)
            os._exit(1)
        began, idle = time.monotonic(), os.pipe()[0]
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        for _ in range(6):
            threading.Thread(target=tick, daemon=True).start()
        for turn in range(1, 151):
            try:
                signal.setitimer(0, began + 100 * turn - time.monotonic() - turn % 15 / 5000)
                os.read(idle, 1)
            except ZeroDivisionError:
                assert time.monotonic() < began + 100 * turn + 50
    """
    run = skipping(sys.executable, "-S", "-c", script)
    assert run.exit_code == 0, run
    assert 14_900 < run.skipped <= 15_000
