import shlex

import pytest

# Each body holds a path, a port, a time and an id. After a failure it pays another amount.
AGENT = r"""
send() {
  curl -fsS "$HK_LLM_URL/chat/completions" -o /dev/null \
    -d "{\"model\": \"m\", \"messages\": [], \"user\": \"$1 $PWD $HK_LLM_URL $(date +%s%N) $HK_TRIAL_ID\"}"
}
echo "in $PWD"
send hello
send price || { send price && amount=9; }
send "pay ${amount:=1}"
echo $amount > paid
"""


@pytest.mark.slow
def test_a_failing_trial_names_a_pass_and_the_two_are_compared(lab):
    result = lab.run(
        {
            "agent": {"command": AGENT},
            "services": {"llm": {"script": [{"say": "Done."}]}},
            "task": {"checks": [{"name": "sum", "run": "cat paid; grep -q 1 paid"}], "degraded_after": "1m"},
            "profiles": {"blip": {"faults": [{"kind": "http_error", "status": 503, "at": 2, "times": 1}]}},
            "controls": 2,
            "repeats": 1,
        }
    )
    one, other, failed = (each["id"] for each in result["trials"] if not each["mutant"])
    command = lab.cli("show", failed).stdout.splitlines()[-1].strip()
    assert command in lab.cli("show", "last").stdout
    found = lab.json(*shlex.split(command)[1:])
    assert [(each["kind"], each["text"][:10]) for each in found["marks"]] == [
        ("fault", "At step 2 "),
        ("agent", "At step 3 "),
    ]
    ending = {each["label"]: each for each in found["ending"] if each["differs"]}
    assert list(ending) == ["Verdict", "Check", "Error output", "Patch"]
    assert ending["Check"]["first"]["lines"] == ["rejected: sum", "9"]
    assert lab.cli("compare", one[:9], other[2:9]).stdout.startswith("No difference was found")
    mixed = lab.cli("compare", "last", failed)
    assert (mixed.returncode, "Give two runs or two trials" in mixed.stderr) == (2, True)
