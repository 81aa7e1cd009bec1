# Certify how many 429s an agent survives, hold it to a requirement, and find faults that fail only together.
#
# The agent is a shell loop that tries a request three times. The model is a script, so this needs no key.

name: search
seed: 7

agent:
  command: |
    for attempt in 1 2 3; do
      curl -fsS "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}' -o answer.json && exit 0
    done
    exit 1

services:
  llm:
    script: [{say: Done.}]

task:
  checks: [grep -q Done answer.json]
  degraded_after: 1m

profiles:
  throttled:
    faults: [{kind: rate_limit, times: {search: [1, 2, 3, 4, 6, 8]}}]
    require: 2  # exit 1 if it is certified to break by then, and 3 if that stays undecided
  bad-day:
    combine: true  # it survives each of these alone
    faults:
      - {kind: latency, delay: 10ms}
      - {kind: http_error, status: 503, times: 2}
      - {kind: lost_reply, times: 1}

limits: {trials: 120}
