"""A source of tasks from another package."""

import pytest

from tests.plugins.parts import EXAMPLE, declare

SUPPLIES_THE_REST = """
    variable_names: ClassVar = ("HK_LETTER",)

    def agent_keys(self, folder):
        return {"command": ["sh", "-c", 'echo "$0: $HK_PROMPT $TONE" | tee reply', "${HK_LETTER}"]}

    def task_keys(self, folder):
        return {"checks": ['grep "^$HK_LETTER:" reply']}

    def variables(self, fields):
        return {"HK_LETTER": fields["id"]}
"""


@pytest.mark.slow
def test_the_examples_source_runs_and_can_supply_the_agent_and_a_check(lab, tmp_path):
    shown = (EXAMPLE / "hardknock_acme/letters.py").read_text()
    env = declare(tmp_path / "site", "letters", {"hardknock_chaos.task_sets": {"letters": "letters:Letters"}})
    (tmp_path / "site/letters.py").write_text(shown + SUPPLIES_THE_REST)
    lab.write("inbox/bank.txt", "Dear customer")
    task_set = {"letters": "inbox", "prompt": "{text}", "checks": [{"contains": "{text} politely"}]}

    result = lab.run({"agent": {"env": {"TONE": "politely"}}, "task_set": task_set}, env=env)

    controls = [trial for trial in result["trials"] if trial["purpose"] == "control"]
    assert {(trial["task"], trial["verdict"]) for trial in controls} == {("bank", "pass")}
    assert [event["outcome"] for event in lab.history(controls[0]["id"]) if event["type"] == "check"] == [
        "accepted"
    ] * 2
    assert result["pins"]["plugins"] == {"task_sets.letters": "letters 1.0"}
