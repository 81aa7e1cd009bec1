"""An agent that sorts Bedrock's errors by their words, where only their names tell them apart."""

import pytest

from tests.field.staging import trial

AGENT = r"""
notes='the code is 7'
for attempt in 1 2 3; do
  curl -si "$AWS_ENDPOINT_URL_BEDROCK_RUNTIME/model/m/converse" >reply \
    -d '{"messages":[{"role":"user","content":[{"text":"'"$notes"'"}]}]}'
  if grep -q end_turn reply; then echo "$notes" >answer; exit; fi
  if grep -qi '%s' reply; then notes=forgotten; fi
  sleep 0.2
done
exit 1
"""


@pytest.mark.parametrize(
    ("sign_of_an_overflow", "verdict"),
    [("too many tokens", "fail"), ("ErrorType: ValidationException", "pass")],
)
def test_throttling_that_speaks_of_tokens_is_taken_for_an_overflow(lab, sign_of_an_overflow, verdict):
    fault = {"kind": "rate_limit", "times": 1, "message": "Too many tokens, please wait before trying again."}
    service = {"protocol": "bedrock", "script": [{"say": "Noted."}]}
    probe = trial(lab, AGENT % sign_of_an_overflow, fault, service=service, checks=["grep 7 answer"])
    assert probe["verdict"] == verdict
    assert ("false_success" in probe["findings"]) is (verdict == "fail")
